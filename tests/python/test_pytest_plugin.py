"""The plugin, under a real pytest that tests real PyTorch."""

import dataclasses
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest

from support.rig import ROOT

SUITE = """import pytest, torch, vramtrace
def block(mib):
    return torch.empty(mib << 20, dtype=torch.uint8, device="cuda")

def test_first():
    block(10)

@pytest.fixture
def weights():
    return block(500)

@pytest.mark.limit_gpu_memory("100 MiB")
def test_within(weights):
    block(60)
    with vramtrace.mark("its own phase"):
        block(100)

@pytest.mark.limit_gpu_memory("100 MiB")
def test_over():
    kept = block(60)
    more = torch.empty(70 << 20, dtype=torch.uint8, device="cuda")

def test_saves():
    open("checkpoint", "w").write(torch.cuda.get_device_name())
"""


def run_pytest(rig, *options):
    (rig.work / "test_suite.py").write_text(SUITE)
    # PyTorch's environment has no pytest of its own.
    (rig.work / "borrowed").mkdir()
    for pattern in ("pytest", "_pytest", "pluggy*", "iniconfig", "py.py", "xdist", "execnet"):
        for path in Path(pytest.__file__).parents[1].glob(pattern):
            (rig.work / "borrowed" / path.name).symlink_to(path)
    env = {"PYTHONPATH": f"{ROOT / 'python'}:{rig.work / 'borrowed'}"}
    command = [rig.python, "-m", "pytest", "-p", "vramtrace.pytest_plugin", *options]
    return rig.run(*command, folder=rig.work, env=env)


def assert_peaks_and_limits(run):
    assert run.status == 1 and "1 failed, 3 passed" in run.stdout, run.stdout + run.stderr
    peaks = re.findall(r"([\d.]+) MiB  test_suite.py::(\w+)", run.stdout)
    assert peaks == [("130.0", "test_over"), ("100.0", "test_within"), ("10.0", "test_first")]
    assert "130 MiB, is over the budget of 100 MiB" in run.stdout
    assert re.search(r"70 MiB .*test_suite.py:21 `more = torch.empty", run.stdout)


@pytest.mark.parametrize("options", [[], ["-p", "xdist.plugin", "-n", "2"]])
def test_on_a_gpu(rig, options):
    assert_peaks_and_limits(run_pytest(rig, "--vramtrace", *options))


def test_on_a_simulated_gpu_only_the_junit_file_is_written(rig):
    rig = dataclasses.replace(rig, fake_gpu=None)
    (rig.work / "checkpoint").write_text("precious")
    assert_peaks_and_limits(run_pytest(rig, "--vramtrace-gpu", "H100", "--junitxml=out/j.xml"))
    assert (rig.work / "checkpoint").read_text() == "precious"
    assert ElementTree.parse(rig.work / "out/j.xml").find("testsuite").get("failures") == "1"


def test_without_the_option_a_limit_does_nothing(rig):
    run = run_pytest(rig, "--strict-markers").succeeded()
    assert "4 passed" in run.stdout and "peak GPU memory" not in run.stdout
