"""Seeded allocations from several threads on several streams, with the ledger checked each step."""

import random
import sys
from concurrent.futures import ThreadPoolExecutor

import torch

from probe import assert_ledger_matches, block
from self_report import report

THREADS, STEPS, OPERATIONS = 4, 25, 300
devices = range(min(2, torch.cuda.device_count()))
streams = {device: [torch.cuda.Stream(device) for _ in range(3)] for device in devices}


def work(generator, kept):
    for _ in range(OPERATIONS):
        choice = generator.random()
        if kept and (choice < 0.45 or len(kept) > 60):
            tensor = kept.pop(generator.randrange(len(kept)))
            if generator.random() < 0.3:
                tensor.record_stream(generator.choice(streams[tensor.device.index]))
            del tensor
        elif choice > 0.998:
            torch.cuda.empty_cache()
        else:
            with torch.cuda.stream(generator.choice(streams[generator.choice(devices)])):
                kept.append(block(int(2 ** generator.uniform(0, 26))))


block(1)  # Some releases deadlock if several threads make the first tensor at once.
saw_waiting = False
with ThreadPoolExecutor(THREADS) as pool:
    for seed in map(int, sys.argv[1:]):
        generators = [random.Random(seed * THREADS + i) for i in range(THREADS)]
        lists = [[] for _ in range(THREADS)]
        for _ in range(STEPS):
            list(pool.map(work, generators, lists))
            # Each list changes hands, so blocks are freed by other threads than made them.
            lists.append(lists.pop(0))
            ledgers = assert_ledger_matches()
            saw_waiting |= any(ledger["awaiting_stream_bytes"] for ledger in ledgers)
assert saw_waiting
report(comparisons=STEPS * len(sys.argv[1:]))
