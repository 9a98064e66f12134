"""What PyTorch's scenarios share: sizes that follow the device, and a check of the ledger."""

import torch

from self_report import MIB, explain_self


def free_bytes():
    return torch.cuda.mem_get_info()[0]


def share_of_free(share):
    """In whole 2 MiB, which is how the allocator sizes large segments."""
    return int(free_bytes() * share) // (2 * MIB) * 2 * MIB


def block(size):
    return torch.empty(size, dtype=torch.uint8, device="cuda")


def assert_ledger_matches():
    """Compares every device's ledger with PyTorch's own counters, and returns the ledgers."""
    (process,) = explain_self()["processes"]
    assert process["coverage"] == "still_running"
    assert len(process["notes"]) == 1, process["notes"]
    assert process["devices"]
    for device in process["devices"]:
        stats = torch.cuda.memory_stats(device["device"])
        for ours, theirs in [
            ("live_bytes", "requested_bytes"),
            ("allocated_bytes", "allocated_bytes"),
            ("reserved_bytes", "reserved_bytes"),
        ]:
            for when, suffix in [("end", "current"), ("peak", "peak")]:
                expected = stats[f"{theirs}.all.{suffix}"]
                assert device[when][ours] == expected, (when, ours, device[when][ours], expected)
        waiting = stats["active_bytes.all.current"] - stats["allocated_bytes.all.current"]
        assert device["end"]["awaiting_stream_bytes"] == waiting
        assert device["end"]["driver_bytes"] >= device["end"]["reserved_bytes"]
    return [device["end"] for device in process["devices"]]
