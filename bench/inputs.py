"""How `explain` reads large logs and snapshots."""

import json
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from bench.recording import EVENTS_PER_PAIR, LOOP
from bench.table import Row, run_with_peak
from support.rig import MIB, ROOT, VRAMTRACE, Rig, causes_of

EVENTS = 1_000_000
SNAPSHOT_TARGET = 1 / 3
LOG_BYTES = 10**9
LOG_MEMORY_MIB = 100
# Linear time gives 1, and quadratic 4.
LOG_GROWTH_TARGET = 1.5

ERROR = (ROOT / "tests/tools/import/logs/torch-capacity.log").read_text()
LOAD = """import pickle, os, sys, time
with open(sys.argv[1], "rb") as file:
    start = time.perf_counter()
    snapshot = pickle.load(file)
print(time.perf_counter() - start, flush=True)
os._exit(0)"""


def explain(path: Path) -> tuple[float, float, list[str]]:
    """Seconds, peak MiB and the causes."""
    start = time.perf_counter()
    answer, peak = run_with_peak([VRAMTRACE, "explain", "--json", path])
    return time.perf_counter() - start, peak, causes_of(json.loads(answer))


def snapshot_row(rig: Rig, stacks: str, rounds: int) -> Row:
    path = rig.work / "snapshot.pickle"
    pairs = EVENTS // EVENTS_PER_PAIR + 1
    history = ["--history", str(sys.maxsize), "--dump", str(path)]
    rig.run(rig.python, LOOP, stacks, pairs, *history, folder=rig.work).succeeded()
    ours, theirs = [], []
    for _ in range(rounds):
        seconds, _, causes = explain(path)
        if causes != ["no_gpu_oom"]:
            raise RuntimeError(f"the snapshot was misread as {causes}")
        ours.append(1000 * seconds)
        theirs.append(1000 * float(subprocess.check_output([rig.python, "-c", LOAD, path])))
    what = f"ms, {path.stat().st_size // MIB} MiB snapshot, {stacks} stacks; pickle.load"
    return Row(what, statistics.median(ours), statistics.median(theirs), SNAPSHOT_TARGET)


def fillers() -> Iterator[tuple[str, str]]:
    step = "2025-01-10 08:00:38,374 INFO step {0} loss=2.31 lr=3e-4 tokens/s=51234 grad_norm=0.92"
    steps = [step.format(number) for number in range(4000)]
    yield "training lines", "".join(f"{line}\n" for line in steps)
    yield "one endless line", " ".join(steps)
    yield "4,000 ranks", "".join(f"[rank{rank}]: {line}\n" for rank, line in enumerate(steps))
    chunk = "I0101 23:58:28.536793 24116 bfc_allocator.cc:1148] InUse at {:x} of size 256 next 2\n"
    yield "an endless dump", "".join(chunk.format(256 * number) for number in range(4000))


def log_rows(path: Path, name: str, filler: str) -> list[Row]:
    seconds = []
    for size in (LOG_BYTES // 4, LOG_BYTES):
        with path.open("w") as log:
            for _ in range(size // len(filler) + 1):
                log.write(filler)
            log.write(ERROR if "\n" in filler else ERROR.replace("\n", " "))
        elapsed, memory, causes = explain(path)
        if causes != ["capacity"]:
            raise RuntimeError(f"the log of {name} was misread as {causes}")
        seconds.append(elapsed)
    return [
        Row(
            f"s, 1 GB of {name}; four times a quarter",
            seconds[1],
            4 * seconds[0],
            LOG_GROWTH_TARGET,
        ),
        Row(f"peak MiB, 1 GB of {name}; the limit", memory, LOG_MEMORY_MIB, 1),
    ]


def snapshots(rig: Rig, rounds: int) -> Iterator[Row]:
    for stacks in ("repeated", "varying"):
        yield snapshot_row(rig, stacks, rounds)


def logs(rig: Rig, _rounds: int) -> Iterator[Row]:
    for name, filler in fillers():
        yield from log_rows(rig.work / "job.log", name, filler)
