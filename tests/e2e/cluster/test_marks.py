"""The Python package, which names phases."""

import pytest

from support.rig import ROOT

JOB = """
import vramtrace
vramtrace.mark("loading")
allocate(1)
with vramtrace.mark("évaluation"):
    free(allocate(1000))
allocate(1 << 50)
print("done")
"""


@pytest.fixture(autouse=True)
def package(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "python"))


def test_phases_of_the_peak_and_the_failure(rig, script):
    run = rig.trace("python", script(JOB))
    answer = run.explain()
    assert (answer["peak"]["phase"], answer["failure"]["phase"]) == ("évaluation", "loading")
    assert 'In phase "loading", ' in run.stderr


def test_untraced_it_does_nothing(rig, script):
    run = rig.run("python", script(JOB), folder=rig.work).succeeded()
    assert (run.stdout, run.stderr) == ("done\n", "")


def test_a_mark_alone_starts_no_trace(rig):
    run = rig.trace("python", "-c", "import vramtrace; vramtrace.mark('early')").succeeded()
    assert not run.folder.exists()
