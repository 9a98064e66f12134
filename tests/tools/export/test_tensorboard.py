"""TensorBoard's own reader, which checks each record's checksum."""

import subprocess

import pytest

from support.rig import PROGRAMS, ROOT, VRAMTRACE, explain, query

GIB = 1 << 30


def export(source, folder):
    command = [VRAMTRACE, "export", source, "--format", "tensorboard", "-o", folder]
    subprocess.run(command, check=True, umask=0o027)
    (path,) = folder.iterdir()
    return path


def test_each_step_has_its_peak(tmp_path):
    trace = ROOT / "tests/golden/v3-holders.vramtrace"
    answer = explain(trace)
    export(trace, tmp_path / "logs")
    path = export(trace, tmp_path / "logs")
    tags = ["gpu_memory/peak_live_gib", "gpu_memory/peak_reserved_gib"]
    live, reserved = map(dict, query("tensorboard", path.parent, *tags))
    assert list(live) == list(range(answer["steps"]))
    assert max(live.values()) * GIB == pytest.approx(answer["peak"]["live_bytes"])
    assert max(reserved.values()) * GIB == pytest.approx(answer["peak"]["reserved_bytes"])
    assert path.stat().st_mode & 0o777 == 0o640 and b"train.py" not in path.read_bytes()


def test_each_rank_has_its_tags(tmp_path):
    (tmp_path / "job").mkdir()
    subprocess.run(
        [PROGRAMS / "synthetic_job", tmp_path / "job", "2", "2000", "100", ""], check=True
    )
    folder = export(tmp_path / "job", tmp_path / "logs").parent
    for process in explain(tmp_path / "job")["processes"]:
        (points,) = query("tensorboard", folder, f"gpu_memory/peak_live_gib/rank{process['rank']}")
        peak = process["devices"][0]["peak"]["live_bytes"]
        assert max(value for _, value in points) * GIB == pytest.approx(peak)


def test_a_job_without_steps_is_by_the_second(rig, script):
    run = rig.trace("python", script("allocate(1 << 30)"))
    folder = export(run.folder, rig.work / "logs").parent
    (points,) = query("tensorboard", folder, "gpu_memory_by_second/peak_live_gib")
    assert points[-1][1] == 1
