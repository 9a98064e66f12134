"""pool_jobs.py POOL JOB: one job on any framework. Comments mark lines that the answer names."""

import random
import sys
import threading

from pools import POOLS
from self_report import MIB, explain_self, report

pool = POOLS[sys.argv[1]]()


def own_device():
    (process,) = explain_self()["processes"]
    return process["devices"][0]


def room():
    """What the pool has and could still get, in whole 2 MiB."""
    first = pool.block(4)  # noqa: F841
    device = own_device()
    end = device["pools"][0]["end"]
    sample = device["last_sample"]
    available = sample["free_bytes"] + sample["reserved_bytes"]
    return min(available, end["limit_bytes"] or available) // (2 * MIB) * 2 * MIB


def share(of, fraction):
    return int(of * fraction) // (2 * MIB) * 2 * MIB


def compare():
    theirs = pool.counters()
    (ours,) = own_device()["pools"]
    assert ours["name"] == pool.name
    for key, expected in theirs.items():
        when, figure = key.split()
        assert ours[when][f"{figure}_bytes"] == expected, (key, ours[when], expected)
    return len(theirs)


def ledger():
    def churn(seed, held):
        dice = random.Random(seed)
        # A compiler makes a program for each size, so there are few.
        sizes = [4 * int(2 ** random.Random(i).uniform(0, 22)) for i in range(12)]
        for _ in range(300):
            held.append(pool.block(dice.choice(sizes)))
            if len(held) > 20:
                held.pop(dice.randrange(len(held)))

    comparisons, held = 0, [[] for _ in range(4)]
    for round_number in range(3):
        threads = [
            threading.Thread(target=churn, args=(4 * round_number + i, held[i])) for i in range(4)
        ]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        assert all(len(each) == 20 for each in held)
        if pool.name == "RMM":
            # Its counter lies outside its pool's lock, so only one thread's peak is exact.
            pool.block((round_number + 1) * 256 * MIB)
        comparisons += compare()
        kept = pool.work()
        comparisons += compare()
        del kept
    report(comparisons=comparisons)


def capacity():
    size = share(room(), 0.3)
    report(requested=size)
    return [pool.block(size) for _ in range(4)]  # capacity fails


def fragmentation():
    """Eight small blocks cut the pool into holes of 11%, and 20% is asked for."""
    whole = room()
    hole, request = share(whole, 0.11), share(whole, 0.2)
    pool.block(share(whole, 0.95))
    temporaries, kept = [], []
    for _ in range(8):
        temporaries.append(pool.block(hole))
        kept.append(pool.block(2 * MIB))  # pins
    del temporaries
    report(requested=request, hole=hole)
    pool.block(request)  # fragmentation fails


def nearly_full():
    """96% is live, and the free 4% is in five pieces, none as large as the request."""
    whole = room()
    piece, kept, scratch = share(whole, 0.008), [], []
    for _ in range(5):
        scratch.append(pool.block(piece))
        kept.append(pool.block(share(whole, 0.192)))  # large
    del scratch
    report(requested=share(whole, 0.017))
    pool.block(share(whole, 0.017))  # nearly_full fails


def after_a_neighbour():
    """Says that its pool has started, and asks for a third of the device once told to go on."""
    total = own_device()["total_bytes"]
    print("started", flush=True)
    sys.stdin.readline()
    return [pool.block(share(total, 1 / 24)) for _ in range(8)]  # after_a_neighbour fails


globals()[sys.argv[2]]()
