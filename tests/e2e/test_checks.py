"""The checks that scripts/check-gpu runs on real hardware, here on the fake GPU."""

import os
import subprocess

import pytest

from support.checks import WITH_PYTORCH, WITHOUT_PYTORCH
from support.driver_checks import BESIDE_PYTORCH, DRIVER
from support.pool_checks import BY_MODULE
from support.rig import ROOT, Rig, python_of

# The newest PyTorch gets a card of the size that real runs have.
CARDS = {"torch-2.11": "8G", "torch-2.16": "80G", "torch-2.10": "8G"}
ON_CUDA_12 = ["fragmentation", "limit", "stripped_pytorch", "ledger_random_expandable"]
CASES = [
    (environment, name)
    for environment in CARDS
    for name in (ON_CUDA_12 if environment == "torch-2.10" else WITH_PYTORCH)
]


@pytest.mark.parametrize(("environment", "name"), CASES)
def test_with_pytorch(tmp_path, environment, name):
    assert WITH_PYTORCH[name](Rig(tmp_path, python_of(environment), CARDS[environment]))


@pytest.mark.parametrize("name", WITHOUT_PYTORCH | DRIVER | BESIDE_PYTORCH)
def test_driver_and_device(rig, name):
    assert (WITHOUT_PYTORCH | DRIVER | BESIDE_PYTORCH)[name](rig)


@pytest.mark.parametrize(
    ("module", "name"), [(module, name) for module, checks in BY_MODULE.items() for name in checks]
)
def test_other_pools(tmp_path, module, name):
    environment = {"torch": "torch-2.11", "rmm": "cupy", "numba": "cupy"}.get(module, module)
    assert BY_MODULE[module][name](Rig(tmp_path, python_of(environment)))


@pytest.mark.parametrize("name", ["no_gpu_oom", "no_gpu_oom_expandable"])
def test_runtime_that_bypasses_the_hooked_resolver(rig, monkeypatch, name):
    monkeypatch.setenv("FAKE_GPU_MALLOC_ROUTE", "private")
    monkeypatch.setenv("FAKE_GPU_ENTRY_POINT_ROUTE", "private")
    assert WITH_PYTORCH[name](rig)


def check_gpu(*arguments):
    env = {**os.environ, "PYTHON": str(python_of("torch-2.11"))}
    command = [ROOT / "scripts/check-gpu", *arguments]
    return subprocess.run(command, env=env, capture_output=True, text=True, check=False)


def test_check_gpu_prints_a_line_for_each_check_and_fails_with_any():
    # Three gigabytes are not there to fragment, so `pins` has to fail.
    result = check_gpu("--fake-gpu", "1G", "driver_program", "pins")
    lines = [line.split()[:2] for line in result.stdout.splitlines()]
    assert lines[1:3] == [["ok", "driver_program"], ["FAILED", "pins"]]
    assert result.returncode == 1
    assert check_gpu("--fake-gpu", "1G", "driver_program").returncode == 0
