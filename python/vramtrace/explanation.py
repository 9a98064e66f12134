"""The answer of `vramtrace explain --json`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from .parts import Categories, Fix, Frame, Group, HeldGroup, Leak, Moment, Site


@dataclass(kw_only=True)
class Cause:
    kind: Literal[
        "oversized_request",
        "other_process",
        "limit",
        "non_framework",
        "fragmentation",
        "leak",
        "capacity",
        "host_oom",
        "no_gpu_oom",
        "undetermined",
    ]
    bytes: int | None


@dataclass(kw_only=True)
class PoolFigures:
    live_bytes: int | None
    rounding_bytes: int | None
    cached_bytes: int | None
    reserved_bytes: int | None
    awaiting_stream_bytes: int | None
    allocated_bytes: int | None
    limit_bytes: int | None
    unmapped_bytes: int | None


@dataclass(kw_only=True)
class Pool(PoolFigures):
    name: str
    borrowed_bytes: int


@dataclass(kw_only=True)
class Figures(PoolFigures):
    outside_pools_bytes: int | None
    driver_bytes: int | None
    driver_rounding_bytes: int | None
    managed_bytes: int | None
    pinned_host_bytes: int | None
    imported_bytes: int | None


@dataclass(kw_only=True)
class OtherProcess:
    pid: int
    program: str | None
    bytes: int
    same_job: bool
    rank: int | None


@dataclass(kw_only=True)
class DeviceFigures(Figures):
    total_bytes: int | None
    free_bytes: int | None
    other_processes_bytes: int | None
    other_processes: list[OtherProcess]
    nvml_bytes: int | None
    unattributed_bytes: int | None


@dataclass(kw_only=True)
class Sample(DeviceFigures, Moment):
    """Where a GPU's bytes were at one moment."""


@dataclass(kw_only=True)
class LibraryGroup(Group):
    library: str


@dataclass(kw_only=True)
class Ledger(DeviceFigures):
    """Where the GPU's bytes were at the failure."""

    pools: list[Pool]
    outside_pools: list[LibraryGroup]


@dataclass(kw_only=True)
class Failure(Site, Moment):
    requested_bytes: int | None
    device: int | None
    pid: int | None
    rank: int | None
    fatal: bool | None
    outcome: Literal["fatal", "unknown", "survived"]
    refused_by: str
    step: int | None
    phase: str | None
    activity: str | None
    loop_step: int | None
    categories: Categories | None
    short_by_bytes: int | None
    largest_hole_bytes: int | None
    ledger: Ledger
    ledger_at_pool_start: Sample | None


@dataclass(kw_only=True)
class Needs:
    at_least_bytes: int
    likely_bytes: int | None
    basis: str
    keeps_growing: bool


@dataclass(kw_only=True)
class PoolPeak(Moment):
    """Each size is its own maximum. The moment is that of the live bytes."""

    live_bytes: int | None
    allocated_bytes: int | None
    reserved_bytes: int | None


@dataclass(kw_only=True)
class DevicePeak(PoolPeak):
    driver_bytes: int | None
    managed_bytes: int | None
    pinned_host_bytes: int | None
    imported_bytes: int | None
    device: int | None


@dataclass(kw_only=True)
class Peak(DevicePeak):
    owners: list[Group]
    phase: str | None
    categories: Categories | None
    outside_pools: list[LibraryGroup]


@dataclass(kw_only=True)
class Span:
    address: int
    bytes: int


@dataclass(kw_only=True)
class Block(Span, Moment):
    """A block, and when it was allocated."""


@dataclass(kw_only=True)
class BlockingLine(Site):
    stranded_bytes: int
    bytes: int
    blocks: list[Block]


@dataclass(kw_only=True)
class FragmentationPoint(Block, Site):
    last_fit: Moment | None
    pins: list[BlockingLine]


@dataclass(kw_only=True)
class Spike:
    step: int
    live_bytes: int
    usual_live_bytes: int
    shape: list[int] | None
    usual_shape: list[int] | None


@dataclass(kw_only=True)
class Garbage(Site):
    """Memory that only Python's cycle collector freed."""

    bytes: int
    collections: int


@dataclass(kw_only=True)
class RankDifference:
    needed_bytes: int
    usual_bytes: int
    user_frame: Frame | None
    line_bytes: int | None
    usual_line_bytes: int | None


@dataclass(kw_only=True)
class RankOnOtherGpu:
    rank: int
    host: str
    device: int
    owner_rank: int
    bytes: int
    user_frame: Frame | None


@dataclass(kw_only=True)
class Ranks:
    count: int
    hosts: int
    restarts: int
    difference: RankDifference | None
    on_other_gpus: list[RankOnOtherGpu]
    also_ran_out: list[int]
    died_in_wake: list[int]
    untraced: list[int]


@dataclass(kw_only=True)
class FailureCounts:
    absorbed: int
    expected: int
    survived: int
    fatal: int
    unknown: int


@dataclass(kw_only=True)
class PoolSummary:
    name: str
    peak: PoolPeak
    end: Pool


@dataclass(kw_only=True)
class Device:
    device: int
    name: str
    total_bytes: int | None
    pool_seen: bool
    segments_without_driver_event_bytes: int
    peak: DevicePeak
    end: Figures
    pools: list[PoolSummary]
    last_sample: Sample | None


@dataclass(kw_only=True)
class UncaughtException:
    type: str
    reads_as_oom: bool


@dataclass(kw_only=True)
class Process:
    trace: str
    program: str
    host: str
    pid: int | None
    rank: int | None
    restart: int
    exit_code: int | None
    signal: int | None
    exception: UncaughtException | None
    oom_killed_pid: int | None
    versions: dict[str, str]
    coverage: str
    events: int
    dropped_events: int
    lost_events: int
    causes: list[Cause]
    failures: FailureCounts
    devices: list[Device]
    cupti_off_because: str | None
    notes: list[str]


@dataclass(kw_only=True)
class Log:
    quote: str | None
    reasons: list[str]
    failures: FailureCounts
    holes: list[Span] | None
    command: str


@dataclass(kw_only=True)
class Explanation:
    """Why a job ran out of GPU memory, or that it did not. The first cause is the verdict."""

    causes: list[Cause]
    failure: Failure | None
    needs: Needs | None
    peak: Peak
    fragmentation_point: FragmentationPoint | None
    steps: int | None
    leak: Leak | None
    held_by: list[HeldGroup]
    spike: Spike | None
    garbage: Garbage | None
    fixes: list[Fix]
    ranks: Ranks | None
    notes: list[str]
    processes: list[Process]
    log: Log | None = None
