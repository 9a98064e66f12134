"""What recording costs the job."""

import functools
import itertools
import json
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from bench.table import Row, median_pair, medians, milliseconds
from support.rig import (
    MIB,
    PROGRAMS,
    RECORDER,
    ROOT,
    SCENARIOS,
    VRAMTRACE,
    Json,
    Rig,
    Run,
    Word,
    causes_of,
    explain,
    python_of,
)
from support.turns import ONE_CORE, WORKLOADS, time_in_turns

LOOP = Path(__file__).with_name("allocation_loop.py")
# As PyTorch counts: alloc, free_requested, free_completed. We store the last two as one.
EVENTS_PER_PAIR = 3
TURNS = 50
PAIRS = TURNS * (1_000_000 // EVENTS_PER_PAIR // TURNS + 1)
HISTORY: list[Word] = ["--history", sys.maxsize]
RING: list[Word] = ["--history", 10_000]
RAM_MIB = 32


def facts_of(run: Run) -> Json:
    return json.loads(run.succeeded().stdout)


def figure(rig: Rig, traced: bool, name: str, *command: Word) -> float:
    """What a job says of itself."""
    run = rig.trace(*command) if traced else rig.run(*command, folder=rig.new_folder())
    if traced and not run.traces:
        raise RuntimeError(f"nothing was recorded: {run.stderr}")
    shutil.rmtree(run.folder, ignore_errors=True)
    return float(facts_of(run)[name])


def added_ms(runs: list[list[list[float]]], peer: int, turns: int) -> tuple[float, float]:
    """By us and by a peer in the first turns. Each run has the base first, and then us."""
    totals = [[1000 * sum(seconds[:turns]) for seconds in run] for run in runs]
    return median_pair([(total[1] - total[0], total[peer] - total[0]) for total in totals])


def require_every_event(folder: Path) -> None:
    answer = explain(folder)
    events, frames = answer["processes"][0]["events"], answer["peak"]["owners"][0]["stack"]
    if events < 2 * PAIRS or len(frames) != 30:
        raise RuntimeError("the loop was not recorded with every event and its 30 frames")


def event_cost(rig: Rig, rounds: int) -> Iterator[Row]:
    snapshot = rig.work / "snapshot.pickle"
    turns = [1, *[PAIRS // TURNS] * TURNS, 0]
    for stacks in ("repeated", "varying"):
        loop, folder = [*ONE_CORE, rig.python, LOOP, stacks], rig.new_folder()
        ways = [
            loop,
            [VRAMTRACE, "run", "-o", folder, *loop],
            [*loop, *HISTORY, "--dump", snapshot],
            [*loop, *RING],
        ]
        runs = [time_in_turns(rig, ways, turns) for _ in range(rounds)]
        require_every_event(folder)

        # For a million events, milliseconds are also nanoseconds an event.
        what = f"added ns an event, {stacks} stacks"
        yield Row(f"{what}; PyTorch's recorder", *added_ms(runs, 2, TURNS), 1 / 8)
        yield Row(f"{what}; the same, keeping 10,000", *added_ms(runs, 3, TURNS), 1 / 5)
        what = f"added ms to record and save 1M events, {stacks}; PyTorch"
        yield Row(what, *added_ms(runs, 2, TURNS + 1), 1 / 30)
        sizes = next(folder.iterdir()).stat().st_size / MIB, snapshot.stat().st_size / MIB
        yield Row(f"MiB of trace, {stacks}; PyTorch's pickle", *sizes, 1 / 15)

    run = rig.trace(rig.python, WORKLOADS, "gpt2", 20, "--dump", snapshot).succeeded()
    sizes = run.traces[0].stat().st_size / MIB, snapshot.stat().st_size / MIB
    yield Row("MiB of trace, GPT-2; PyTorch's pickle", *sizes, 1 / 15)


def training_steps(rig: Rig, rounds: int) -> Iterator[Row]:
    # A turn takes some tens of milliseconds.
    jobs = [
        ("gpt2", rig.python, 5, 1.06),
        ("resnet", rig.python, 10, 1.06),
        ("jax", python_of("jax"), 200, 1.03),
        ("cupy", python_of("cupy"), 2000, 1.1),
    ]
    for name, python, steps, target in jobs:
        job = [*ONE_CORE, python, WORKLOADS, name]
        folder = rig.new_folder()
        ways = [job, [VRAMTRACE, "run", "-o", folder, *job]]
        if python == rig.python:
            ways.append([*job, "--history"])
        runs = [time_in_turns(rig, ways, [steps] * 201) for _ in range(rounds)]
        if not explain(folder)["peak"]["live_bytes"]:
            raise RuntimeError(f"the pool of {name} was not recorded")
        for turns in (2, 20, 200):
            totals = median_pair([(sum(run[1][:turns]), sum(run[0][:turns])) for run in runs])
            ours, base = (1000 * total / (steps * turns) for total in totals)
            yield Row(f"ms a step, {name}, {steps * turns:,} steps; untraced", ours, base, target)
        if python == rig.python:
            ours, peer = (added / (steps * 200) for added in added_ms(runs, 2, 200))
            yield Row(f"added ms a step, {name}; PyTorch's recorder", ours, peer, 1 / 3)


def threads(rig: Rig, rounds: int) -> Iterator[Row]:
    def cost(clock: str, count: int, traced: bool) -> float:
        library = PROGRAMS / "libpool_churn.so"
        job: list[Word] = [rig.python, WORKLOADS, "threads", count, "--library", library]
        return figure(rig, traced, clock, "env", "FAKE_GPU_DEVICES=8", *job)

    for clock, target in (("CPU", 1.3), ("elapsed", None)):
        ways = itertools.product((8, 1), (True, False))
        times = medians(rounds, {way: functools.partial(cost, clock, *way) for way in ways})
        what = f"{clock} ns an event, eight threads on eight devices"
        yield Row(f"{what}; one", times[8, True], times[1, True], target)
        yield Row(f"{what}, untraced; one", times[8, False], times[1, False])


def start_up(rig: Rig, rounds: int) -> Iterator[Row]:
    def compare(repeats: int, *command: Word) -> tuple[float, float]:
        preload = {"LD_PRELOAD": str(RECORDER)}
        return median_pair(
            [
                (milliseconds(*command, env=preload), milliseconds(*command))
                for _ in range(repeats * rounds)
            ]
        )

    ours, base = compare(200, "true")
    yield Row("added ms, a process without CUDA; the limit", ours - base, 0.5, 1)
    times = compare(12, rig.python, "-c", "import torch, os; os._exit(0)")
    yield Row("ms, import torch; untraced", *times, 1.01)


def ram(rig: Rig, rounds: int) -> Iterator[Row]:
    job: list[Word] = [rig.python, WORKLOADS, "hoard", 100_000]
    peaks = medians(
        min(rounds, 3),
        {
            traced: functools.partial(figure, rig, traced, "peak_mib", *job)
            for traced in (True, False)
        },
    )
    yield Row(
        "added MiB of RAM, 100,000 live blocks; the limit", peaks[True] - peaks[False], RAM_MIB, 1
    )
    for name, what in (("generated", "generated files"), ("paths", "distinct stacks")):
        grown = figure(rig, True, "grown_mib", rig.python, WORKLOADS, name, 1_000_000)
        yield Row(f"added MiB of RAM, a million {what}; the limit", grown, RAM_MIB, 1)


def billion_events(rig: Rig, _rounds: int) -> Iterator[Row]:
    rig.fake_gpu, rig.timeout = "1G", 3600
    job: list[Word] = [rig.python, SCENARIOS / "long_run.py"]
    untraced = json.loads(rig.run(*job, 1_000_000, folder=rig.work).stdout)
    run = rig.trace(*job, 1_000_000_000)
    facts, answer = json.loads(run.stdout), run.explain()
    pin = answer["fragmentation_point"]
    if (
        causes_of(answer) != ["fragmentation"]
        or not pin["user_frame"]["source"].endswith("# blamed")
        or answer["peak"]["live_bytes"] != facts["peak"]
    ):
        raise RuntimeError(f"the early pin or the peak was lost: {run.stderr}")
    yield Row("MiB on disk, a billion events; the limit", facts["most_on_disk"] / MIB, 1024, 1)
    added = (facts["resident"] - untraced["resident"]) / MIB
    yield Row("added MiB of RAM, a billion events; the limit", added, RAM_MIB, 1)
    yield Row("ms, the longest pause; the limit", facts["longest_pause_ms"], 10, 1)


def holders(rig: Rig, rounds: int) -> Iterator[Row]:
    def seconds(heap: str) -> float:
        return float(rig.trace(rig.python, ROOT / "bench/heap.py", heap).succeeded().stdout)

    heaps = {"none": "PyTorch alone", "plain": "a million objects", "tensors": "a million tensors"}
    times = medians(min(rounds, 3), {heap: functools.partial(seconds, heap) for heap in heaps})
    for heap, what in heaps.items():
        yield Row(f"s to walk {what}; the limit", times[heap], 1, 1)
