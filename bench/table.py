"""Rows of figures that were measured side by side."""

import os
import statistics
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from support.rig import Word

Name = TypeVar("Name")
HEADING = f"{'measure; peer or base':66} {'vramtrace':>9} {'peer':>9} {'ratio':>7}  target"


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
        goal = f"<= {self.target:.3g} {'MISSED' if self.missed else 'met'}" if self.target else ""
        figures = f"{self.ours:9.5g} {self.peer:9.5g} {self.ours / self.peer:7.3f}"
        return f"{self.what:66} {figures}  {goal}".rstrip()


def medians(rounds: int, measures: Mapping[Name, Callable[[], float]]) -> dict[Name, float]:
    """Takes turns, so that a slow spell of the machine falls on all alike."""
    results: dict[Name, list[float]] = {name: [] for name in measures}
    for _ in range(rounds):
        for name, measure in measures.items():
            results[name].append(measure())
    return {name: statistics.median(values) for name, values in results.items()}


def median_pair(pairs: Sequence[tuple[float, float]]) -> tuple[float, float]:
    """The one with the median ratio."""
    return sorted(pairs, key=lambda pair: pair[0] / pair[1])[len(pairs) // 2]


def milliseconds(*command: Word, env: Mapping[str, str] | None = None) -> float:
    """From its start to its end, with its output thrown away."""
    words, variables = [str(word) for word in command], {**os.environ, **(env or {})}
    start = time.perf_counter()
    subprocess.run(
        words, env=variables, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True
    )
    return 1000 * (time.perf_counter() - start)


def run_with_peak(command: Sequence[Word]) -> tuple[str, float]:
    """Its output and its peak in MiB. A child of Python's would inherit Python's peak."""
    words = ["/usr/bin/time", "-f", "%M", *map(str, command)]
    result = subprocess.run(words, capture_output=True, text=True, check=True)
    return result.stdout, int(result.stderr.split()[-1]) / 1024
