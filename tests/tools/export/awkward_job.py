"""awkward_job.py SNAPSHOT: uses two GPUs and two streams under awkward names, and runs out.

It saves PyTorch's own view of the end, to compare ours with.
"""

import os
import pickle
import sys

import torch

MIB = 1 << 20
NAMES = ["=cmd|' /C calc'!A0", "b</script>", 'a\x1b[2J\x9b,"b"\nc\udcff', "@x", " -1+1"]
kept = []


def block(mebibytes, device=0):
    return torch.empty(mebibytes * MIB - 100, dtype=torch.uint8, device=device)


for name in NAMES:
    code = compile("kept.append(torch.empty(30 * MIB, device=0))", name, "exec")
    exec(code.replace(co_name=name, co_qualname=name))
for turn in range(1500):
    kept.append(block(1, turn % 2))
    if turn % 3:
        kept.pop()
block(900)
with torch.cuda.stream(torch.cuda.Stream()):
    kept.append(block(12))
block(40, 1)
with torch.cuda.device(1):
    torch.cuda.empty_cache()
try:
    block(9000)
except torch.OutOfMemoryError:
    kept.append(block(7))
    block(50).record_stream(torch.cuda.Stream())
    with open(sys.argv[1], "wb") as file:
        pickle.dump(torch.cuda.memory_snapshot(), file)
    os._exit(1)
