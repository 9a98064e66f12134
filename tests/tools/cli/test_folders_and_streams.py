"""Inputs as they come out of `cat`, or lie in a folder that other programs have been through."""

import os
import pickle
import shutil
import subprocess

import pytest

from support.rig import ROOT, VRAMTRACE, causes_of, explain

GOLDEN = ROOT / "tests/golden"
FAILED = GOLDEN / "v1-fragmentation.vramtrace"


def run(*words, **options):
    return subprocess.run(
        [VRAMTRACE, *words], capture_output=True, check=False, timeout=120, **options
    )


@pytest.mark.parametrize("ending", ["", "import os; os._exit(0)"], ids=["finished", "unfinished"])
def test_concatenated_traces_are_refused(rig, script, ending):
    (healthy,) = rig.preload("python", script("churn(5000)\n" + ending)).traces
    assert run("explain", "-", input=healthy.read_bytes()).returncode == 0
    result = run("explain", "-", input=healthy.read_bytes() + FAILED.read_bytes())
    assert (result.returncode, result.stdout) == (2, b"") and b"several traces" in result.stderr


def test_trace_with_a_log_after_it_is_no_all_clear(rig, script):
    (trace,) = rig.preload("python", script("churn(1)")).traces
    trace.write_bytes(trace.read_bytes() + b"RuntimeError: CUDA error: out of memory\n")
    assert causes_of(explain(trace)) == ["undetermined"]


def test_concatenated_snapshots_are_refused():
    snapshot = pickle.dumps({"segments": [], "device_traces": [[]]})
    result = run("explain", "-", input=snapshot * 2)
    assert result.returncode == 2 and b"several pickles" in result.stderr


@pytest.mark.parametrize(
    "words",
    [
        ["explain"],
        ["top"],
        ["replay"],
        ["watch", "--once"],
        ["report", "-o", "-"],
        ["export", "-f", "csv", "-o", "-"],
    ],
    ids=lambda words: words[0],
)
def test_strays_in_a_folder_are_passed_over(tmp_path, words):
    shutil.copy(FAILED, tmp_path / "a.vramtrace")
    (tmp_path / "._a.vramtrace").write_bytes(b"\0\5\26\7\0\2\0\0Mac OS X")
    os.mkfifo(tmp_path / "b.vramtrace")
    (tmp_path / "c.vramtrace").mkdir()
    result = run(*words, tmp_path)
    assert (result.returncode, result.stderr) == (0, b"") and result.stdout
