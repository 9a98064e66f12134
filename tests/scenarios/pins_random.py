"""Fragments the pool at random, frees the pins that vramtrace names, and asks again."""

import random
import sys

import torch

from probe import block, free_bytes
from self_report import MIB, explain_self, report

WORKING_BYTES = 3 << 30


def try_block(size):
    try:
        return block(size)
    except torch.OutOfMemoryError:
        return None


def fill(generator, streams):
    """Allocates until the device is full, then frees a random part."""
    largest = generator.choice([8, 16, 40, 120, 300]) * MIB
    # A warm cache of large segments makes the classic case; a cold one, scattered holes.
    if generator.random() < 0.5:
        cache = []
        while (segment := try_block(generator.randrange(2, 5) * largest)) is not None:
            cache.append(segment)
        del cache, segment
    blocks = []
    while True:
        with torch.cuda.stream(generator.choice(streams)):
            blocks.append(try_block(generator.randrange(MIB // 2, largest)))
        if blocks[-1] is None:
            break
    kept_share = generator.uniform(0.2, 0.8)
    return {each.data_ptr(): each for each in blocks[:-1] if generator.random() < kept_share}


def largest_hole():
    return max(
        each["size"]
        for segment in torch.cuda.memory_snapshot()
        for each in segment["blocks"]
        if each["state"] == "inactive"
    )


def run_case(seed):
    """Does nothing if this seed leaves the pool too tidy to fail by fragmentation."""
    generator = random.Random(seed)
    kept = fill(generator, [torch.cuda.default_stream(), side_stream][: generator.randint(1, 2)])
    torch.cuda.empty_cache()
    cached = torch.cuda.memory_reserved() - torch.cuda.memory_allocated()
    if cached < 300 * MIB:
        return
    smallest = max(largest_hole(), free_bytes()) + 42 * MIB
    if smallest >= free_bytes() + cached // 2:
        return
    request = generator.randrange(smallest, free_bytes() + cached // 2)
    assert try_block(request) is None

    answer = explain_self()
    # The ballast makes the card so full that capacity may be a cause too.
    assert {"kind": "fragmentation", "bytes": cached} in answer["causes"], (seed, answer["causes"])
    pins = [pin for line in answer["fragmentation_point"]["pins"] for pin in line["blocks"]]
    assert 0 < len(pins) <= len(kept), seed
    named.append(len(pins) / len(kept))
    for pin in pins:
        assert kept.pop(pin["address"]).numel() == pin["bytes"], seed
    assert try_block(request) is not None, f"seed {seed}: freeing the pins did not help"


side_stream = torch.cuda.Stream()
# On a stream of its own, so that no working block shares its pages.
with torch.cuda.stream(torch.cuda.Stream()):
    ballast = block((free_bytes() - WORKING_BYTES) // (20 * MIB) * 20 * MIB)

named = []
wanted = int(sys.argv[1])
for seed in range(10 * wanted):
    run_case(seed)
    torch.cuda.empty_cache()
    if len(named) == wanted:
        break
report(cases=len(named), mean_share_named=sum(named) / len(named))
