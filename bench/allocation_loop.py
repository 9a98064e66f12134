"""Allocates and frees under 30 Python frames, and prints the seconds that it takes."""

import argparse
import itertools
import random
import sys
import time
from collections.abc import Callable

import torch

DEPTH = 30
BRANCHES = 6  # Frames that differ among the varying stacks, which makes 64 of them.

Step = Callable[[int], None]


def repeated(device: torch.device) -> Step:
    def loop(pairs: int) -> None:
        for _ in range(pairs):
            torch.empty(256, device=device)

    return loop


def varying(device: torch.device) -> Step:
    """Stacks, sizes and lifetimes all change from one allocation to the next."""
    generator = random.Random(0)
    plan = [(generator.getrandbits(BRANCHES), generator.randrange(1, 1 << 16)) for _ in range(9973)]
    endless_plan = itertools.cycle(plan)
    kept: list[torch.Tensor | None] = [None] * 1021

    def descend(levels: int, path: int, size: int) -> torch.Tensor:
        if levels == 0:
            return torch.empty(size, device=device)
        if path & 1:
            return descend(levels - 1, path >> 1, size)
        return descend(levels - 1, path >> 1, size)

    def loop(pairs: int) -> None:
        for path, size in itertools.islice(endless_plan, pairs):
            kept[size % len(kept)] = descend(BRANCHES, path, size)

    return loop


def run_under(frames: int, step: Step, pairs: int) -> None:
    return run_under(frames - 1, step, pairs) if frames > 1 else step(pairs)


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("stacks", choices=["repeated", "varying"])
    parser.add_argument("pairs", type=int, nargs="?", help="else counts come from standard input")
    parser.add_argument("--history", type=int, help="entries for PyTorch's recorder to keep")
    parser.add_argument("--dump", help="where to save PyTorch's snapshot")
    options = parser.parse_args()

    device = torch.device("cuda")
    step = repeated(device) if options.stacks == "repeated" else varying(device)
    # The module, main and the loop are three frames.
    frames = DEPTH - 3 - (0 if options.stacks == "repeated" else BRANCHES + 1)
    run_under(frames, step, 10_000)
    if options.history:
        torch.cuda.memory._record_memory_history(stacks="python", max_entries=options.history)
    # A count of zero saves the snapshot.
    for pairs in [options.pairs, 0] if options.pairs else map(int, sys.stdin):
        start = time.perf_counter()
        run_under(frames, step, pairs)
        if pairs == 0 and options.dump:
            torch.cuda.memory._dump_snapshot(options.dump)
        print(time.perf_counter() - start, flush=True)


if __name__ == "__main__":
    main()
