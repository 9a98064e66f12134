"""replay_random.py POOL SEED...: seeded requests, one process for each seed, until one is refused.

Each prints the number of that request, and the most that was reserved up to each earlier one.
"""

import os
import random
import sys

from pools import POOLS
from self_report import report

OPERATIONS = 1500


def requests(seed, total):
    """Yields sizes, and frees what it is sent. Live bytes creep up to where packing decides."""
    chance = random.Random(seed)
    fullness, largest = chance.uniform(0.55, 0.97), total / chance.choice([8, 16, 64])
    kept, live = [], 0
    for number in range(OPERATIONS):
        size = 4 + int(largest * chance.random() ** chance.choice([1, 3, 12])) // 4 * 4
        while kept and (live + size > total * fullness * min(1, 0.3 + number / 1000)):
            live -= kept.pop(chance.randrange(len(kept)))[0]
        if kept and chance.random() < 0.4:
            live -= kept.pop()[0]
        kept.append((size, (yield size, chance)))
        live += size
        yield


class Torch:
    def __init__(self, seed):
        self.total = torch.cuda.get_device_properties(0).total_memory
        if seed % 3 == 0:
            torch.cuda.set_per_process_memory_fraction(0.9)
        self.streams = [torch.cuda.Stream() for _ in range(1 + seed % 2)]

    def block(self, size, chance):
        if chance.random() < 0.002:
            torch.cuda.empty_cache()
        with torch.cuda.stream(chance.choice(self.streams)):
            tensor = torch.empty(size, dtype=torch.uint8, device="cuda")
        if chance.random() < 0.1:
            tensor.record_stream(self.streams[0])
        return tensor

    def peak(self):
        return torch.cuda.max_memory_reserved()


class Bfc:
    def __init__(self, _seed):
        self.pool = POOLS[sys.argv[1]]()
        self.total = int(os.environ["POOL_BYTES"])

    def block(self, size, _chance):
        # Each new size costs JAX a compilation.
        unit = max(4, 1 << size.bit_length() >> 3)
        return self.pool.block(size // unit * unit)

    def peak(self):
        # TensorFlow does not say what it has reserved.
        device = getattr(self.pool, "device", None)
        return device.memory_stats()["peak_pool_bytes"] if device else None


def play(pool, seed):
    peaks, workload = [], requests(seed, pool.total)
    try:
        for size, chance in workload:
            workload.send(pool.block(size, chance))
            peaks.append(pool.peak())
    except Exception as error:
        if not any(words in str(error).lower() for words in ("out of memory", "oom", "allocate")):
            raise
    report(seed=seed, pid=os.getpid(), peaks=peaks, fits=len(peaks) == OPERATIONS)


if sys.argv[1] == "torch":
    import torch

for seed in map(int, sys.argv[2:]):
    if os.fork() == 0:
        play((Torch if sys.argv[1] == "torch" else Bfc)(seed), seed)
        os._exit(0)
    assert os.wait()[1] == 0
