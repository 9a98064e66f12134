"""Runs a job with PyTorch's history on, and takes a snapshot as it ends.

usage: snapshot_job.py JOB OUT.pickle [ENTRIES]

JOB is a function here or in scenarios/causes.py. ENTRIES keeps only the newest entries.
"""

import contextlib
import pickle
import random
import runpy
import sys
from pathlib import Path

import torch

MIB = 1 << 20
SCENARIOS = Path(__file__).parents[2] / "scenarios"


def block(size, device=0):
    return torch.empty(size, dtype=torch.uint8, device=f"cuda:{device}")


def churn(steps=1500, devices=1):
    """Small and large blocks on two streams, with delayed frees and an emptied cache."""
    chance = random.Random(5)
    side = torch.cuda.Stream()
    for step in range(steps):
        size = chance.choice([chance.randrange(1, MIB), chance.randrange(MIB, 40 * MIB)])
        with torch.cuda.stream(side) if step % 7 == 0 else contextlib.nullcontext():
            kept.append(block(size, step % devices))
        if step % 11 == 0 and devices == 1:
            kept[-1].record_stream(side)
        if len(kept) > steps // 30:
            del kept[chance.randrange(len(kept))]
        if step % (steps // 3) == steps // 4:
            torch.cuda.empty_cache()


def two_devices():
    churn(devices=2)


def graph():
    """The free bytes of a graph's private pool cannot serve the request."""
    kept.append(torch.cuda.CUDAGraph())
    with torch.cuda.graph(kept[0]):
        block(torch.cuda.mem_get_info()[0] // 2)
        kept.append(block(2 * MIB))
    block(torch.cuda.mem_get_info()[0] + 200 * MIB)


def small():
    """A little of everything, for a fixture."""
    churn(steps=30)
    kept.extend(block(100 * MIB) for _ in range(8))
    del kept[-8::2]
    block(torch.cuda.mem_get_info()[0] + 450 * MIB)


def train(steps=5):
    """Its optimizer is written by hand, so its loop over the parameters looks like steps."""
    model = torch.nn.Sequential(*[torch.nn.Linear(512, 512) for _ in range(12)]).cuda()
    kept.append(model)
    for _ in range(steps):
        model(torch.ones(64, 512, device="cuda")).sum().backward()
        for parameter in model.parameters():
            parameter.data -= 0.1 * parameter.grad


def one_pass():
    train(steps=1)


def retry():
    """The third block fits only once the first one's segment is given back."""
    free = torch.cuda.mem_get_info()[0]
    block(free // 2)
    block(free // 4 * 3)


def emptied():
    for _ in range(3):
        block(100 * MIB)
        torch.cuda.empty_cache()


def dump(*_):
    """An OOM's snapshot is taken before the traceback frees the job's tensors."""
    Path(out).write_bytes(pickle.dumps(torch.cuda.memory._snapshot()))


job, out, *entries = sys.argv[1:]
kept = []
torch.cuda.init()
torch.cuda.memory._record_memory_history(
    stacks="python", max_entries=int(entries[0]) if entries else sys.maxsize
)
torch._C._cuda_attach_out_of_memory_observer(dump)
if job in globals():
    globals()[job]()
else:
    sys.path.insert(0, str(SCENARIOS))
    sys.argv[1:] = [job]
    runpy.run_path(str(SCENARIOS / "causes.py"))
dump()
