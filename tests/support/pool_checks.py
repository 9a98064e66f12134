"""Checks of the other frameworks' pools that hold on any GPU."""

import os
import subprocess
from functools import partial

from support.answers import Check, assert_adds_up, assert_names_line, facts_of
from support.driver_checks import assert_names_neighbour, neighbour
from support.rig import MIB, SCENARIOS, VRAMTRACE, Json, Rig, Word, causes_of, explain

JOBS = SCENARIOS / "pool_jobs.py"
# By default JAX may have only three quarters of the device, and would be held by that limit.
SETTINGS = {
    "jax": {"XLA_PYTHON_CLIENT_MEM_FRACTION": "0.97"},
    "torch_async": {"PYTORCH_CUDA_ALLOC_CONF": "backend:cudaMallocAsync"},
    "tensorflow_async": {"TF_GPU_ALLOCATOR": "cuda_malloc_async"},
}


def ledger(rig: Rig, pool: str, env: dict[str, str] | None = None) -> str:
    settings = {**SETTINGS.get(pool, {}), **(env or {})}
    run = rig.scenario(JOBS.name, pool, "ledger", env=settings).succeeded()
    assert causes_of(run.explain()) == ["no_gpu_oom"]
    return f"equal to its own counters {facts_of(run)['comparisons']} times"


def fails_with(rig: Rig, pool: str, job: str, causes: list[str]) -> tuple[Json, Json]:
    run = rig.scenario(JOBS.name, pool, job, env=SETTINGS.get(pool))
    facts, answer = facts_of(run), run.explain()
    assert causes_of(answer) == causes, run.stderr[-3000:]
    failure = answer["failure"]
    assert (failure["requested_bytes"], failure["fatal"]) == (facts["requested"], True)
    assert_names_line(failure, f"# {job} fails", JOBS)
    assert_adds_up(rig, failure["ledger"], slack=8 * MIB)
    return facts, answer


def capacity(rig: Rig, pool: str) -> str:
    facts, answer = fails_with(rig, pool, "capacity", ["capacity"])
    # TensorFlow makes a few bytes of its own under the same line.
    assert 0 <= answer["peak"]["owners"][0]["bytes"] - 3 * facts["requested"] < 4096
    assert answer["fragmentation_point"] is None
    return "the line that holds it named"


def fragmentation(rig: Rig, pool: str) -> str:
    facts, answer = fails_with(rig, pool, "fragmentation", ["fragmentation"])
    point = answer["fragmentation_point"]
    assert_names_line(point, "# pins", JOBS)
    assert point["bytes"] == 2 * MIB and point["last_fit"]["event"] < answer["failure"]["event"]
    assert facts["hole"] <= answer["failure"]["largest_hole_bytes"] < facts["requested"]
    return f"{len(point['pins'][0]['blocks'])} pins and the last fit named"


def nearly_full(rig: Rig) -> str:
    _, answer = fails_with(rig, "tensorflow", "nearly_full", ["fragmentation", "capacity"])
    failure = answer["failure"]
    figures = failure["ledger"]
    assert round(figures["live_bytes"] / figures["reserved_bytes"], 2) == 0.96
    assert figures["cached_bytes"] > failure["requested_bytes"] > failure["largest_hole_bytes"]
    assert failure["operation"] == {"name": "Fill", "shape": f"[{failure['requested_bytes'] // 4}]"}
    assert_names_line(answer["fragmentation_point"], "# large", JOBS)
    return "both causes and the fragmentation point"


def neighbour_that_left(rig: Rig) -> str:
    folder = rig.new_folder()
    words: list[Word] = [
        VRAMTRACE,
        "run",
        "-o",
        folder,
        rig.python,
        JOBS,
        "tensorflow",
        "after_a_neighbour",
    ]
    with neighbour(rig, 0.6) as (pid, size):
        job = subprocess.Popen(
            rig.command(*words),
            env={**os.environ, "VRAMTRACE": str(VRAMTRACE)},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )
        assert job.stdout and job.stdout.readline() == b"started\n"
    _, text = job.communicate(b"\n")
    answer = explain(folder)
    assert causes_of(answer) == ["other_process"] and b"took its size from what was free" in text
    assert answer["failure"]["ledger"]["other_processes_bytes"] == 0
    return assert_names_neighbour(rig, answer["failure"]["ledger_at_pool_start"], pid, size)


def numba(rig: Rig) -> str:
    job = rig.work / "job.py"
    job.write_text(
        "from numba import cuda\n"
        "size = cuda.current_context().get_memory_info().free * 3 // 10\n"
        "kept = [cuda.device_array(size, 'u1') for _ in range(4)]  # fails\n"
    )
    answer = rig.trace(rig.python, job).explain()
    assert causes_of(answer) == ["capacity"]
    assert_names_line(answer["failure"], "# fails", job)
    holder = answer["failure"]["ledger"]["outside_pools"][0]
    assert (holder["library"], holder["blocks"]) == ("Numba", 3)
    return "seen at the driver"


def of_pool(pool: str, *checks: str) -> dict[str, Check]:
    kinds = {"ledger": ledger, "capacity": capacity, "fragmentation": fragmentation}
    return {f"{pool}_{name}": partial(kinds[name], pool=pool) for name in checks or kinds}


# By the module that each needs.
BY_MODULE: dict[str, dict[str, Check]] = {
    "torch": of_pool("torch_async", "ledger", "capacity"),
    "tensorflow": {
        **of_pool("tensorflow"),
        **of_pool("tensorflow_async", "ledger", "capacity"),
        "tensorflow_growing": partial(
            ledger, pool="tensorflow", env={"TF_FORCE_GPU_ALLOW_GROWTH": "true"}
        ),
        "nearly_full": nearly_full,
        "neighbour_that_left": neighbour_that_left,
    },
    "jax": {
        **of_pool("jax"),
        "jax_growing": partial(ledger, pool="jax", env={"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}),
    },
    "cupy": of_pool("cupy"),
    "rmm": of_pool("rmm") | of_pool("rmm_arena", "ledger"),
    "numba": {"numba": numba},
}
