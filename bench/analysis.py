"""How fast the commands read a trace."""

import functools
import os
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

from bench.recording import HISTORY, LOOP, PAIRS
from bench.table import Row, medians, milliseconds, run_with_peak
from support.rig import PROGRAMS, VRAMTRACE, Rig, Run, Word, python_of
from support.turns import WORKLOADS

HEAP_LOOP = Path(__file__).with_name("heap_loop.py")
FORMATS = ["csv", "jsonl", "perfetto", "pprof", "torch-snapshot"]


def events_of(run: Run) -> int:
    return int(run.succeeded().explain()["processes"][0]["events"])


def beside_viewer(rig: Rig, rounds: int) -> Iterator[Row]:
    (viewer,) = rig.python.parents[1].glob("lib/*/site-packages/torch/cuda/_memory_viz.py")
    snapshot, page = rig.work / "snapshot.pickle", rig.work / "plot.html"
    jobs: dict[str, list[Word]] = {
        "varying stacks": [LOOP, "varying", PAIRS, *HISTORY],
        "GPT-2": [WORKLOADS, "gpt2", 300],
    }
    for name, job in jobs.items():
        run = rig.trace(rig.python, *job, "--dump", snapshot).succeeded()
        # -P keeps its folder off the path, where it would hide `random`.
        plot: list[Word] = [rig.python, "-P", viewer, "trace_plot", snapshot, "-o", page]
        times = medians(
            rounds,
            {
                "ours": functools.partial(milliseconds, VRAMTRACE, "explain", run.folder),
                "viewer": functools.partial(milliseconds, *plot),
            },
        )
        what = f"ms, explain {1.5 * events_of(run) / 1e6:.1f}M events, {name}; _memory_viz"
        yield Row(what, times["ours"], times["viewer"], 1 / 50)


def beside_heap_profilers(rig: Rig, rounds: int) -> Iterator[Row]:
    pairs = 2_000_000
    python = python_of("bench")
    run = rig.trace(rig.python, LOOP, "varying", pairs)
    memray = rig.work / "memray.bin"
    milliseconds(python, "-m", "memray", "run", "-o", memray, HEAP_LOOP, pairs)
    milliseconds("heaptrack", "-o", rig.work / "heaptrack", python, HEAP_LOOP, pairs)
    (heaptrack,) = rig.work.glob("heaptrack.*")
    peers: dict[str, tuple[list[Word], str]] = {
        "memray stats": ([python, "-m", "memray", "stats", memray], r"Total allocations:\s*(\d+)"),
        "heaptrack_print": (
            ["heaptrack_print", heaptrack],
            r"calls to allocation functions: (\d+)",
        ),
    }
    times = medians(
        rounds,
        {"ours": functools.partial(milliseconds, VRAMTRACE, "explain", run.folder)}
        | {name: functools.partial(milliseconds, *command) for name, (command, _) in peers.items()},
    )
    ours = 1e6 * times["ours"] / events_of(run)
    for name, (command, count) in peers.items():
        said = subprocess.check_output(
            [str(word) for word in command], text=True, stderr=subprocess.DEVNULL
        )
        events = 2 * int(re.findall(count, said)[-1])
        target = 0.5 if name == "heaptrack_print" else 1
        yield Row(f"ns an event, explain; {name}", ours, 1e6 * times[name] / events, target)


def beside_peers(rig: Rig, rounds: int) -> Iterator[Row]:
    yield from beside_viewer(rig, rounds)
    yield from beside_heap_profilers(rig, rounds)


def synthetic(rig: Rig, ranks: int, events: int, live: int) -> Path:
    folder = rig.new_folder()
    milliseconds(PROGRAMS / "synthetic_job", folder, ranks, events, live)
    return folder


def commands(rig: Rig, rounds: int) -> Iterator[Row]:
    jobs: dict[str, list[Word]] = {
        f"GPT-2, {steps} steps": [WORKLOADS, "gpt2", steps] for steps in (5, 50, 500)
    }
    jobs["varying stacks, 4M events"] = [LOOP, "varying", 2_000_000]
    jobs["two streams, 1M events"] = [WORKLOADS, "streams", 500_000]
    traces = {job: rig.trace(rig.python, *words).succeeded().folder for job, words in jobs.items()}
    traces["64 ranks"] = synthetic(rig, 64, 100_000, 1000)
    for job, trace in traces.items():
        asked: dict[str, list[Word]] = {
            "explain": ["explain", trace],
            "replay": ["replay", trace, "--alloc-conf", "expandable_segments:True"],
            "plain replay": ["replay", trace],
            "top": ["top", trace],
            "diff": ["diff", trace, trace],
            "report": ["report", trace, "-o", os.devnull],
            **{name: ["export", trace, "--format", name] for name in FORMATS},
        }
        times = medians(
            rounds,
            {
                name: functools.partial(milliseconds, VRAMTRACE, *each)
                for name, each in asked.items()
            },
        )
        base = times.pop("explain")
        for name, time in times.items():
            is_instant = name in ("replay", "report") and time < 100
            target = 10 if name == "plain replay" else None if is_instant else 3
            yield Row(f"ms, {name} of {job}; explain", time, base, target)


def scale(rig: Rig, rounds: int) -> Iterator[Row]:
    _, peak = run_with_peak([VRAMTRACE, "explain", synthetic(rig, 1, 100_000_000, 3000)])
    yield Row("peak MiB, explain 100M events; the limit", peak, 256, 1)

    # Each shape, and the same with a quarter of the work. Linear time gives 1, and quadratic 4.
    shapes = {
        "512 ranks": (synthetic(rig, 512, 100_000, 1000), synthetic(rig, 128, 100_000, 1000)),
        "1M live blocks": (
            synthetic(rig, 1, 4_000_000, 1_000_000),
            synthetic(rig, 1, 1_000_000, 250_000),
        ),
    }
    rig.fake_gpu = "80G"
    for job, name, size in [
        ("pins", "pins among 1M live blocks", 1_000_000),
        ("stacks", "100,000 stacks", 100_000),
        ("recursion", "recursion 4,000 deep", 4000),
        ("segments", "8,000 segments", 8000),
    ]:
        whole, quarter = (rig.trace(rig.python, WORKLOADS, job, each) for each in (size, size // 4))
        if not whole.explain()["fragmentation_point" if job == "pins" else "failure"]:
            raise RuntimeError(f"the job with {name} did not run out: {whole.stderr}")
        shapes[name] = whole.folder, quarter.folder
    for name, folders in shapes.items():
        times = medians(
            min(rounds, 3),
            {each: functools.partial(milliseconds, VRAMTRACE, "explain", each) for each in folders},
        )
        yield Row(
            f"ms, explain {name}; four times a quarter", times[folders[0]], 4 * times[folders[1]], 2
        )
    pins: list[Word] = [VRAMTRACE, "explain", shapes["pins among 1M live blocks"][0]]
    yield Row("s, explain pins among 1M live blocks; the limit", milliseconds(*pins) / 1000, 2, 1)
    yield Row("peak MiB, the same; the limit", run_with_peak(pins)[1], 512, 1)
    _, peak = run_with_peak([VRAMTRACE, "explain", "--json", shapes["512 ranks"][0]])
    yield Row("peak MiB, explain 512 ranks; the limit", peak, 1024, 1)
