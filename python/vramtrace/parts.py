"""What the answers have in common. Sizes are in bytes, and None means not known."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal


@dataclass(kw_only=True)
class Frame:
    """A line of Python, or with `native_offset` a place in a binary."""

    file: str
    line: int | None
    function: str | None
    source: str | None
    module: str | None = None
    build_id: str | None = None
    native_offset: int | None = None


@dataclass(kw_only=True)
class Operation:
    name: str
    shape: str | None


@dataclass(kw_only=True)
class Site:
    """Where memory was asked for. `stack` has the innermost frame first."""

    user_frame: Frame | None
    package_frame: Frame | None
    operation: Operation | None
    module: str | None
    shape: list[int] | None
    dtype: str | None
    forward: Site | None
    stack: list[Frame]


@dataclass(kw_only=True)
class Moment:
    event: int | None
    time_us: int | None


@dataclass(kw_only=True)
class Group(Site):
    """Live blocks. The site is that of the largest."""

    bytes: int
    blocks: int


@dataclass(kw_only=True)
class Categories:
    parameters_bytes: int
    gradients_bytes: int
    optimizer_state_bytes: int
    activations_bytes: int
    temporaries_bytes: int
    workspaces_bytes: int
    inputs_bytes: int
    logits_bytes: int
    kv_cache_bytes: int
    communication_bytes: int
    graph_pools_bytes: int
    kept_bytes: int
    unknown_bytes: int


@dataclass(kw_only=True)
class Holder:
    """A variable that keeps memory."""

    path: str
    function: str | None
    refers_to: str
    count: int
    added_at: Frame | None


@dataclass(kw_only=True)
class HeldGroup(Holder):
    """Blocks with the same holders. Releasing all of those frees `frees_bytes`."""

    bytes: int
    blocks: int
    also: list[Holder]
    has_more_holders: bool
    frees_bytes: int
    categories: Categories


@dataclass(kw_only=True)
class LeakingLine(Site):
    bytes: int
    bytes_per_step: int


@dataclass(kw_only=True)
class Leak:
    bytes: int
    bytes_per_step: int
    runs_out_at_step: int | None
    lines: list[LeakingLine]
    held_by: list[HeldGroup]


@dataclass(kw_only=True)
class Change:
    """One part of a fix. `target` is the call that takes the arguments."""

    kind: str
    target: str | None
    code: str | None
    keeps_results: bool
    env: dict[str, str]
    arguments: dict[str, Any]


@dataclass(kw_only=True)
class Fix:
    change: str
    kind: str
    evidence: Literal["none", "estimate", "replayed_request", "replayed_step", "simulated"]
    env: dict[str, str]
    arguments: dict[str, Any]
    changes: list[Change]
    user_frame: Frame | None
    holders: list[str]
    verified_by_replay: bool
    unchecked_because: str | None
    room_left_bytes: int | None
    estimated_saving_bytes: int | None
    needs_bytes: int | None
