"""Times a training job in several ways at once, in processes that take short turns.

A shared machine's speed changes by the second, and by far more than recording costs.
"""

import contextlib
import itertools
import os
import subprocess
from collections.abc import Sequence
from pathlib import Path

from harness.rig import Rig, Word

WORKLOADS = Path(__file__).with_name("workloads.py")


def seconds_for(job: "subprocess.Popen[str]", steps: int) -> float:
    assert job.stdin and job.stdout
    print(steps, file=job.stdin, flush=True)
    return float(job.stdout.readline())


def time_in_turns(
    rig: Rig, commands: Sequence[Sequence[Word]], steps: int, turns: int
) -> list[list[float]]:
    """For each command, the mean ms a step until each turn's end. One turn comes before."""
    times: list[list[float]] = [[] for _ in commands]
    with contextlib.ExitStack() as stack:
        jobs = [
            stack.enter_context(
                subprocess.Popen(
                    rig.command(*command),
                    env={**os.environ, "HF_HUB_OFFLINE": "1"},
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.DEVNULL,
                    text=True,
                )
            )
            for command in commands
        ]
        for _ in range(1 + turns):
            for each, seconds in zip(jobs, times, strict=True):
                seconds.append(seconds_for(each, steps))
    return [
        [1000 * total / (steps * n) for n, total in enumerate(itertools.accumulate(each[1:]), 1)]
        for each in times
    ]
