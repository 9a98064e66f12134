"""heap_loop.py PAIRS: the varying loop of allocation_loop.py on the heap, for heap profilers."""

import random
import sys

generator = random.Random(0)
# Above 512 bytes, Python's own pool passes a request on to malloc.
plan = [(generator.getrandbits(6), generator.randrange(600, 1 << 16)) for _ in range(9973)]
kept: list[bytes | None] = [None] * 1021


def descend(levels: int, path: int, size: int) -> bytes:
    if levels == 0:
        return bytes(size)
    if path & 1:
        return descend(levels - 1, path >> 1, size)
    return descend(levels - 1, path >> 1, size)


def loop(frames: int) -> None:
    if frames > 1:
        return loop(frames - 1)
    for i in range(int(sys.argv[1])):
        path, size = plan[i % len(plan)]
        kept[size % len(kept)] = descend(6, path, size)


loop(22)
