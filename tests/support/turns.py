"""Times a job in several ways at once, in processes that take short turns.

A shared machine's speed changes by the second, and by far more than recording costs.
"""

import contextlib
import os
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import IO

from support.rig import Rig, Word

WORKLOADS = Path(__file__).with_name("workloads.py")
ONE_CORE: list[Word] = ["taskset", "--cpu-list", min(os.sched_getaffinity(0))]


def seconds_for(job: "subprocess.Popen[str]", steps: int, errors: IO[str]) -> float:
    assert job.stdin and job.stdout
    print(steps, file=job.stdin, flush=True)
    if not (answer := job.stdout.readline()):
        errors.seek(0)
        raise RuntimeError(f"the job ended early: {errors.read()}")
    return float(answer)


def time_in_turns(
    rig: Rig, commands: Sequence[Sequence[Word]], turns: Sequence[int]
) -> list[list[float]]:
    """For each command, the seconds that each turn's steps took. The first turn only warms up."""
    times: list[list[float]] = [[] for _ in commands]
    with contextlib.ExitStack() as stack:
        errors = stack.enter_context(tempfile.TemporaryFile("a+"))
        jobs = [
            stack.enter_context(
                subprocess.Popen(
                    rig.command(*command),
                    env={**os.environ, "HF_HUB_OFFLINE": "1"},
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=errors,
                    text=True,
                )
            )
            for command in commands
        ]
        for steps in turns:
            for job, seconds in zip(jobs, times, strict=True):
                seconds.append(seconds_for(job, steps, errors))
    return [seconds[1:] for seconds in times]
