"""beside_pytorch.py JOB: PyTorch together with something else. Comments mark lines to be named."""

import ctypes
import os
import sys
import time

import torch
from torch import nn

from probe import assert_ledger_matches, block, share_of_free
from self_report import MIB, explain_self, report


def library():
    kept = block(MIB)
    outside, size = share_of_free(0.8), share_of_free(0.3)
    hoarder = ctypes.CDLL(sys.argv[2])
    assert hoarder.TakeWorkspace(ctypes.c_size_t(outside)) == 0  # hoards
    report(requested=size, outside=outside)
    return kept, block(size)  # library fails


def training():
    """Needs a fifth of the device."""
    rows = torch.cuda.mem_get_info()[1] // 20 // (4 * 4096)
    model = nn.Linear(4096, rows, bias=False, device="cuda")
    optimizer = torch.optim.AdamW(model.parameters())
    model(torch.ones(8, 4096, device="cuda")).sum().backward()
    optimizer.step()


def profiler():
    """Reports what torch.profiler saw, in which tracing must change nothing."""
    from torch.profiler import ProfilerActivity, profile

    x = torch.ones(256, 256, device="cuda")
    seen = []
    for _ in range(2):
        with profile(activities=[ProfilerActivity.CPU, ProfilerActivity.CUDA]) as recording:
            (x * 2).relu().sum()
            torch.cuda.synchronize()
        names = {event.name for event in recording.events()}
        seen.append(sorted(name for name in names if "Activity Buffer" not in name))
        block(64 * MIB)
    report(seen=seen)


def step_time():
    """Reports the best time of a step that is bound by launches, where CUPTI would cost most."""
    model = nn.Sequential(*[nn.Linear(256, 256) for _ in range(32)]).cuda()
    optimizer, x, best = torch.optim.SGD(model.parameters(), 0.1), block(1024).view(torch.float), 9
    for _ in range(15):
        start = time.perf_counter()
        for _ in range(20):
            optimizer.zero_grad()
            model(x).sum().backward()
            optimizer.step()
        torch.cuda.synchronize()
        best = min(best, (time.perf_counter() - start) / 20)
    report(seconds=best)


def compiled():
    model = nn.Sequential(nn.Linear(512, 512), nn.GELU(), nn.Linear(512, 512)).cuda()
    fast = torch.compile(model, mode="reduce-overhead")
    for _ in range(4):
        model.zero_grad()
        fast(torch.ones(64, 512, device="cuda")).sum().backward()
    # Its graphs put the allocator back to a checkpoint, so only the driver's side is compared.
    (device,) = explain_self()["processes"][0]["devices"]
    assert device["end"]["reserved_bytes"] == torch.cuda.memory_reserved()
    report(reserved=device["end"]["reserved_bytes"])


def sharded():
    """FSDP and NCCL, with one rank, through a file and no socket but loopback."""
    import torch.distributed as dist
    from torch.distributed.fsdp import fully_shard

    os.environ["NCCL_SOCKET_IFNAME"] = "lo"
    store = dist.FileStore("store", 1)
    dist.init_process_group("nccl", store=store, rank=0, world_size=1)
    dist.all_reduce(torch.ones(1024, device="cuda"))  # first collective
    model = nn.Sequential(*[nn.Linear(1024, 1024) for _ in range(4)]).cuda()
    for part in (*model, model):
        fully_shard(part)
    for _ in range(3):
        model(torch.ones(8, 1024, device="cuda")).sum().backward()
    torch.cuda.synchronize()
    assert_ledger_matches()
    dist.destroy_process_group()
    report()


globals()[sys.argv[1]]()
