"""Measures vramtrace beside PyTorch's own recorder, and fails if a target is missed."""

import argparse
import json
import statistics
import sys
import tempfile
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from harness.rig import Rig, Run, Word

LOOP = Path(__file__).with_name("allocation_loop.py")
PAIRS = 300_000
# As PyTorch counts: alloc, free_requested, free_completed. We store the last two as one.
EVENTS_PER_PAIR = 3
COST_TARGET = 1 / 2
HISTORIES = {"default": sys.maxsize, "10,000-entry ring": 10_000}


@dataclass
class Row:
    what: str
    ours: float
    peer: float
    target: float | None = None

    @property
    def missed(self) -> bool:
        return self.target is not None and self.ours / self.peer > self.target

    def __str__(self) -> str:
        goal = f"<= {self.target:.2f} {'MISSED' if self.missed else 'met'}" if self.target else ""
        ratio = self.ours / self.peer
        return f"{self.what:58} {self.ours:9.1f} {self.peer:9.1f} {ratio:7.3f}  {goal}".rstrip()


def nanoseconds_per_event(run: Run) -> float:
    return float(json.loads(run.succeeded().stdout)["ns_per_pair"]) / EVENTS_PER_PAIR


def recording_cost(rig: Rig, stacks: str, rounds: int) -> list[Row]:
    loop: list[Word] = [rig.python, LOOP, stacks, PAIRS]
    times = defaultdict(list)
    for _ in range(rounds):
        times["untraced"].append(nanoseconds_per_event(rig.run(*loop, folder=rig.work)))
        traced = rig.trace(*loop)
        times["ours"].append(nanoseconds_per_event(traced))
        for name, entries in HISTORIES.items():
            run = rig.run(*loop, "--history", entries, folder=rig.work)
            times[name].append(nanoseconds_per_event(run))

    answer = traced.explain()
    if (
        answer["processes"][0]["events"] < 2 * PAIRS
        or len(answer["peak"]["owners"][0]["stack"]) != 30
    ):
        raise RuntimeError("the timed run did not record every event with its 30 frames")
    untraced = statistics.median(times.pop("untraced"))
    added = {name: statistics.median(values) - untraced for name, values in times.items()}
    return [
        Row(f"added ns an event, {stacks} stacks; {name}", added["ours"], added[name], COST_TARGET)
        for name in HISTORIES
    ]


def file_size(rig: Rig) -> Row:
    snapshot = rig.work / "snapshot.pickle"
    run = rig.trace(
        rig.python, LOOP, "varying", PAIRS, "--history", sys.maxsize, "--dump", snapshot
    )
    events = PAIRS * EVENTS_PER_PAIR
    ours, theirs = run.succeeded().traces[0].stat().st_size, snapshot.stat().st_size
    return Row("bytes an event on disk, varying stacks; pickle", ours / events, theirs / events)


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("--rounds", type=int, default=7, help="interleaved runs of each")
    options = parser.parse_args()

    print(f"{'measure; peer':58} {'vramtrace':>9} {'PyTorch':>9} {'ratio':>7}  target", flush=True)
    with tempfile.TemporaryDirectory() as work:
        rig = Rig(Path(work))
        rows = [
            *recording_cost(rig, "repeated", options.rounds),
            *recording_cost(rig, "varying", options.rounds),
            file_size(rig),
        ]
    print(*rows, sep="\n")
    return 1 if any(row.missed for row in rows) else 0


if __name__ == "__main__":
    sys.exit(main())
