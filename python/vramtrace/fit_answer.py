"""The answer of `vramtrace fit --json`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from .parts import Categories, Fix, Group, Leak, Site


@dataclass(kw_only=True)
class Gpu:
    id: str | None
    name: str
    total_bytes: int
    context_bytes: int
    capability: str
    multiprocessors: int


@dataclass(kw_only=True)
class Obstacle:
    """Why a simulation cannot tell."""

    kind: str
    detail: str | None
    text: str
    refused_network: list[str]


@dataclass(kw_only=True)
class Run:
    """One command on one card. `needs_bytes` is the smallest such card that would do."""

    verdict: Literal["fits", "tight", "does_not_fit", "unknown"]
    needs_bytes: int | None
    may_need_more: bool
    margin_bytes: int
    gpu: Gpu
    values: dict[str, str]
    obstacle: Obstacle | None


@dataclass(kw_only=True)
class RunsOut(Site):
    requested_bytes: int | None
    stage: str
    phase: str | None
    step: int | None


@dataclass(kw_only=True)
class NextRun(Run):
    runs_out: RunsOut | None


@dataclass(kw_only=True)
class Range(Run):
    """The largest value that fits, and the one after it."""

    largest: int | None
    next: NextRun | None


@dataclass(kw_only=True)
class SimulatedPeak:
    live_bytes: int
    allocated_bytes: int
    reserved_bytes: int
    outside_pools_bytes: int
    other_processes_bytes: int
    categories: Categories
    lines: list[Group]


@dataclass(kw_only=True)
class Extent:
    """How much of the job was simulated."""

    stopped: str
    steps: int
    planned_steps: int | None
    evaluated_early: bool
    not_reached: str | None
    world_size: int


@dataclass(kw_only=True)
class RequestDifference(Site):
    request: int
    real_bytes: int
    simulated_bytes: int


@dataclass(kw_only=True)
class Likeness:
    """The simulation's requests, against those of a real run."""

    same_requests: bool
    compared: int
    same: int
    first_difference: RequestDifference | None


@dataclass(kw_only=True)
class FitAnswer(Run):
    """Whether a command fits on a GPU."""

    peak: SimulatedPeak
    runs_out: RunsOut | None
    caught_failures: int
    leak: Leak | None
    smallest_gpu: Gpu | None
    simulated: Extent
    guesses: list[str]
    guess_kinds: list[str]
    largest: dict[str, int | None] | None
    fixes: list[Fix]
    changes_tried: int | None
    ranking: list[Run]
    ranges: list[Range]
    runs: list[Run]
    like: Likeness | None
