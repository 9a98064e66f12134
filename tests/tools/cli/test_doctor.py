"""`vramtrace doctor` reports what it finds by trying."""

import re

import pytest

from support.rig import VRAMTRACE, python_of


def doctor(rig, *arguments, env=None):
    """Each subject's state and the rest of what is said about it."""
    run = rig.run(
        VRAMTRACE,
        "doctor",
        *arguments,
        folder=rig.work,
        env={"TMPDIR": str(rig.work), **(env or {})},
    )
    assert run.succeeded().stderr == "" and not list(rig.work.glob("vramtrace-*"))
    rows = re.findall(r"^(ok|gap|note) +(\w+)(.*(?:\n .*)?)", run.stdout, re.M)
    return {subject: (state, text) for state, subject, text in rows}


@pytest.mark.parametrize(
    ("environment", "versions"),
    [
        ("torch-2.11", {"PyTorch": "2.11.0"}),
        ("tensorflow", {"TensorFlow": "2.22.1"}),
        ("jax", {"JAX": "0.11.2"}),
        ("cupy", {"CuPy": "14.3.0", "RMM": "26.10.0"}),
    ],
)
def test_each_installed_framework_is_tried(rig, environment, versions):
    (rig.work / "torch.py").write_text("raise SystemExit('a file here must not be run')")
    found = doctor(rig, python_of(environment))
    assert set(found) == {"CUDA", "NVML", "CUPTI", "Python", *versions}
    assert all(found[name][0] == "ok" for name in ["CUDA", "NVML", "Python", *versions]), found
    assert all(version in found[name][1] for name, version in versions.items())


@pytest.mark.parametrize(
    ("nvml", "advice"),
    [("broken", "NVIDIA_DRIVER_CAPABILITIES"), ("foreign", "--pid=host"), ("absent", "--pid=host")],
)
def test_nvmls_gaps_come_with_advice(rig, nvml, advice):
    state, text = doctor(rig, python_of("tools"), env={"FAKE_GPU_NVML": nvml})["NVML"]
    assert state == "gap" and advice in text


def test_a_pool_that_would_not_be_seen(rig):
    state, text = doctor(rig, env={"PYTORCH_NO_CUDA_MEMORY_CACHING": "1"})["PyTorch"]
    assert state == "gap" and "Only its calls to the driver" in text


def test_without_a_gpu(rig):
    found = doctor(rig, env={"FAKE_GPU_DEVICES": "0"})
    assert found["CUDA"][0] == "gap" and "nvidia-smi" in found["CUDA"][1]
    assert found["PyTorch"][0] == "note"


@pytest.mark.parametrize("python", ["no-such-python", "true"])
def test_something_that_is_not_python(rig, python):
    run = rig.run(VRAMTRACE, "doctor", python, folder=rig.work)
    assert (run.status, run.stdout) == (2, "") and "is not a Python 3 that runs" in run.stderr
