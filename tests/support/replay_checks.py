"""Holds the models of the allocators, and what they predict, against the real allocators."""

import functools
import itertools
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from support.answers import Check, facts_of
from support.rig import Rig, ask, explain

TORCH_SETTINGS = [
    "",
    "expandable_segments:True",
    "max_split_size_mb:64",
    "max_split_size_mb:32,max_non_split_rounding_mb:48",
    "roundup_power2_divisions:4",
    "roundup_power2_divisions:[16:1,64:2,>:8],expandable_segments:True",
    "garbage_collection_threshold:0.6,per_process_memory_fraction:0.95",
    "large_segment_size_mb:32",
]


@dataclass
class RealRun:
    trace: Path
    peaks: list[int | None]
    fits: bool


def real_runs(rig: Rig, pool: str, seeds: Iterable[int], env: Mapping[str, str]) -> list[RealRun]:
    run = rig.scenario("replay_random.py", pool, *seeds, env=env).succeeded()
    runs = []
    for facts in map(json.loads, run.stdout.splitlines()):
        (trace,) = [each for each in run.traces if f"-{facts['pid']}-" in each.name]
        runs.append(RealRun(trace, facts["peaks"], facts["fits"]))
    return runs


def judge(recorded: RealRun, real: RealRun, setting: str) -> float | None:
    """Predicts `real` from `recorded`. If that was called checked, returns its peak's error."""
    answer = ask("replay", recorded.trace, "--alloc-conf", setting)
    about = (recorded.trace, setting, {**answer, "alternatives": None, "failure": None})
    assert answer["reproduced"], about
    assert answer["reproduced_requests"] >= len(recorded.peaks), about
    if not answer["checked"]:
        return None
    gets_as_far = real.fits or len(real.peaks) > len(recorded.peaks)
    assert answer["fits"] == gets_as_far, about
    peak = real.peaks[: len(recorded.peaks) + 1][-1]
    if peak is None:
        # TensorFlow has no counter, so its peak is what the real run took from the driver.
        # That is known for the whole run, and not up to one request.
        if not (recorded.fits and real.fits):
            return 0
        peak = int(explain(real.trace)["peak"]["reserved_bytes"])
    error = abs(int(answer["peak_reserved_bytes"]) - peak)
    assert error <= peak / 100, (peak, about)
    return error / peak


def cross_predict(runs: Mapping[str, list[RealRun]]) -> str:
    errors = [
        judge(recorded, real, setting)
        for source, setting in itertools.product(runs, runs)
        for recorded, real in zip(runs[source], runs[setting], strict=True)
    ]
    every = [run for each in runs.values() for run in each]
    failed = sum(not run.fits for run in every)
    assert 0 < failed < len(every), failed
    checked = [error for error in errors if error is not None]
    assert len(checked) >= len(errors) / 2, len(checked)
    return (
        f"every address of {len(every)} runs ({failed} ran out); "
        f"{len(checked)} of {len(errors)} predictions checked, and all of those right; "
        f"peaks within {max(checked):.2%}"
    )


def torch_predictions(rig: Rig, seeds: Iterable[int] = range(6)) -> str:
    return cross_predict(
        {
            setting: real_runs(rig, "torch", seeds, {"PYTORCH_CUDA_ALLOC_CONF": setting})
            for setting in TORCH_SETTINGS
        }
    )


def training_predictions(rig: Rig) -> str:
    runs = {
        setting: rig.scenario("replay_gpt2.py", env={"PYTORCH_CUDA_ALLOC_CONF": setting})
        for setting in TORCH_SETTINGS[:3]
    }
    for source, setting in itertools.product(runs, runs):
        answer = ask("replay", runs[source].succeeded().folder, "--alloc-conf", setting)
        peak = facts_of(runs[setting])["peak_reserved"]
        assert answer["reproduced"] and answer["checked"] and answer["fits"], answer
        assert abs(answer["peak_reserved_bytes"] - peak) <= peak / 100, (setting, answer, peak)

    facts = facts_of(runs[""])
    rows = ask("top", runs[""].folder, "--at", "end", "--by", "category")["rows"]
    found = {row["name"]: row["bytes"] for row in rows}
    errors = [abs(found[k] / facts[k] - 1) for k in ("parameters", "gradients", "optimizer_state")]
    assert max(errors) <= 0.01, (found, facts)
    assert runs[""].explain()["steps"] == 8
    return f"every address and peak under 3 settings; categories within {max(errors):.2%}"


def bfc_training(rig: Rig, pool: str, env: Mapping[str, str]) -> int:
    """The number of requests in a real training run, all of whose addresses the model picks."""
    answer = ask("replay", rig.scenario("replay_training.py", pool, env=env).succeeded().folder)
    assert answer["reproduced"] and answer["reproduced_requests"] > 100, answer
    return int(answer["reproduced_requests"])


def bfc_predictions(rig: Rig, pool: str, variable: str, preallocating: str) -> str:
    growing = "true" if preallocating == "false" else "false"
    # JAX's pool is three quarters of the device, and TensorFlow's about as much of a small one.
    size = {"POOL_BYTES": str(rig.total_bytes() * 3 // 4)}
    trained = sum(bfc_training(rig, pool, {variable: each}) for each in (preallocating, growing))
    return f"{trained} addresses in training; " + cross_predict(
        {
            f"preallocate:{choice}": real_runs(rig, pool, range(3), {variable: value, **size})
            for choice, value in [("true", preallocating), ("false", growing)]
        }
    )


WITH_REPLAY: dict[str, Check] = {
    "torch_predictions": torch_predictions,
    "training_predictions": training_predictions,
}
BFC_REPLAY: dict[str, dict[str, Check]] = {
    module: {
        f"{module}_predictions": functools.partial(
            bfc_predictions, pool=module, variable=variable, preallocating=value
        )
    }
    for module, variable, value in [
        ("jax", "XLA_PYTHON_CLIENT_PREALLOCATE", "true"),
        ("tensorflow", "TF_FORCE_GPU_ALLOW_GROWTH", "false"),
    ]
}
