"""long_run.py EVENTS: pins segments in its first moments, and fails for them at its end.

Its peak comes a tenth of the way in. It reports the most that its trace's folder ever held, and
its longest pause.
"""

import os
import sys
import time
from contextlib import suppress

import torch

from self_report import report

MIB = 1 << 20
ROUND = 50_000
TIMED_PAIRS = 250
allocate, free = (
    torch._C._cuda_cudaCachingAllocator_raw_alloc,
    torch._C._cuda_cudaCachingAllocator_raw_delete,
)


def block(mebibytes):
    return torch.empty(mebibytes * MIB, dtype=torch.uint8, device="cuda")


def on_disk():
    with suppress(FileNotFoundError):
        return sum(entry.stat().st_size for entry in os.scandir(os.environ["VRAMTRACE_OUTPUT"]))
    return 0


def waited_ns():
    """For a core. Kernels that keep no such figure give 0."""
    with suppress(FileNotFoundError), open("/proc/thread-self/schedstat", "rb", 0) as figures:
        return int(figures.read().split()[1])
    return 0


def resident():
    with open("/proc/self/status") as status:
        return next(int(line.split()[1]) << 10 for line in status if line.startswith("VmHWM"))


cache = [block(100) for _ in range(8)]
del cache
large, pins = [], []
for _ in range(8):
    large.append(block(98))
    pins.append(torch.empty(2 * MIB, dtype=torch.uint8, device="cuda"))  # blamed
del large

most, longest, rounds = 0, 0, int(sys.argv[1]) // (2 * ROUND)
for number in range(rounds):
    for first in range(0, ROUND, TIMED_PAIRS):
        waited, start = waited_ns(), time.perf_counter_ns()
        for i in range(first, first + TIMED_PAIRS):
            free(allocate(1 + i * i * (number + 1) % 999_983, 0))
        longest = max(longest, time.perf_counter_ns() - start - (waited_ns() - waited))
    if number == rounds // 10:
        spike = [block(98) for _ in range(8)] + [block(1)]
        del spike
    most = max(most, on_disk()) if "VRAMTRACE_OUTPUT" in os.environ else 0
report(
    most_on_disk=most,
    longest_pause_ms=longest / 1e6,
    resident=resident(),
    peak=torch.cuda.memory_stats()["requested_bytes.all.peak"],
)
block(400)
