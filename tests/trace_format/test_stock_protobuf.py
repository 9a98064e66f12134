"""Traces as another implementation reads and rewrites them."""

import json

import pytest

from support.rig import ROOT, causes_of, explain

GOLDEN = sorted((ROOT / "tests/golden").glob("*.vramtrace"))


@pytest.mark.parametrize("path", GOLDEN, ids=lambda path: path.stem)
def test_golden_trace_opens_whole(stock, path):
    expected = json.loads((path.parent / "expected.json").read_text())[path.name]
    answer = explain(path)
    live = peak = count = 0
    for kind, _, origin, _, size, _, _ in stock.all_events(path):
        count += 1
        if origin.layer == stock.pb.POOL:
            live += {stock.pb.ALLOC: size, stock.pb.FREE: -size}.get(kind, 0)
            peak = max(peak, live)
    (process,) = answer["processes"]
    found = process["events"], answer["peak"]["live_bytes"]
    assert found == (expected["events"], expected["peak_live_bytes"])
    # That reader takes no checkpoints, and so cannot count across a gap.
    assert count > found[0] if process["dropped_events"] else (count, peak) == found
    assert causes_of(answer) == expected["causes"]


def test_there_is_a_golden_trace_of_the_current_version(rig, script, stock):
    (new,) = rig.preload("python", script("churn(1)")).traces
    versions = {stock.pb.Trace.FromString(path.read_bytes()[:42]).version for path in GOLDEN}
    assert versions == set(range(1, stock.pb.Trace.FromString(new.read_bytes()).version + 1))


def drop_old_events(stock, path):
    """As another tool might, leaving no overview."""
    trace = stock.pb.Trace.FromString(path.read_bytes())
    last = max(number for number, chunk in enumerate(trace.chunks) if chunk.checkpoint)
    for chunk in trace.chunks[:last]:
        rows = stock.pb.Batch.FromString(chunk.rows)
        for column in ("kind", "time", "origin", "address", "size", "extra", "stack"):
            rows.ClearField(column)
        chunk.rows, chunk.events, chunk.checkpoint = rows.SerializeToString(), b"", b""
        chunk.event_count = 0
    body = stock.pb.Trace(chunks=trace.chunks).SerializeToString()
    header = bytearray(path.read_bytes()[:42])
    header[16:24] = ((42 + len(body)) << 24).to_bytes(8, "little")
    path.write_bytes(header + body)


def test_dropping_old_events_keeps_the_pins(rig, stock):
    (rig.work / "job.py").write_text("""
import torch
def block(mib): return torch.empty(mib << 20, dtype=torch.uint8, device="cuda")
block(6000)
pin = block(2)
for _ in range(200_000): block(1)
block(6000)
""")
    (trace,) = rig.trace(rig.python, "job.py").traces
    before, size = explain(trace), trace.stat().st_size
    drop_old_events(stock, trace)
    after = explain(trace)
    assert trace.stat().st_size < size / 2
    assert after["processes"][0]["dropped_events"] > 300_000
    assert before["fragmentation_point"]["pins"] == after["fragmentation_point"]["pins"]
    assert (before["causes"], before["failure"]) == (after["causes"], after["failure"])
    # The request last fit many checkpoints ago, just before the pin came.
    assert (
        before["fragmentation_point"]["last_fit"]["event"] + 1
        == before["fragmentation_point"]["event"]
    )
