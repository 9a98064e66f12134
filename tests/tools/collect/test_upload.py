"""`vramtrace run --upload`, to a real S3 server."""

import os
import shutil
import signal
import stat
import sys
import threading

import pytest

from support.rig import PROGRAMS, VRAMTRACE, causes_of, explain

OOM = "churn(20_000)\nallocate(1 << 50)\nraise SystemExit(3)"
SAVES_A_CHECKPOINT = """
import signal
for each in (signal.SIGTERM, signal.SIGUSR1): signal.signal(each, lambda *_: None)
churn(1000)
print(flush=True)
input()
churn(10)
"""


@pytest.fixture(autouse=True)
def no_samples(monkeypatch, tmp_path):
    """Without NVML, events can be counted exactly."""
    monkeypatch.setenv("FAKE_GPU_NVML", "broken")
    (tmp_path / "temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "temporary"))


def process_in(folder):
    (process,) = explain(folder)["processes"]
    return process["coverage"], process["events"]


def test_traces_of_this_run_go_up_at_the_end(rig, script, s3):
    folder = rig.new_folder()
    folder.mkdir()
    (folder / "earlier.vramtrace").touch()
    place = '-it\'s a "b" $(touch hit)'
    words = ["run", "-o", folder, "--upload", f"store:{s3.bucket}/{place}", "python", script(OOM)]
    run = rig.run(VRAMTRACE, *words, folder=folder)
    assert run.status == 3 and "uploaded 1 trace" in run.stderr
    (uploaded,) = (s3.folder / place).iterdir()
    assert uploaded.read_bytes() == (folder / uploaded.name).read_bytes()
    assert not list((rig.work / "temporary").iterdir()) and not (rig.work / "hit").exists()


def test_cut_upload_keeps_the_local_copy_and_says_so(rig, script, s3):
    s3.cut_after(20_000)
    run = rig.trace("--upload", f"store:{s3.bucket}", "python", script(OOM))
    assert run.status == 3 and causes_of(run.explain()) == ["oversized_request"]
    assert " failed: " in run.stderr and f"the traces are kept in {run.folder}" in run.stderr
    assert "does not work now" not in run.stderr and "uploaded" not in run.stderr


@pytest.mark.parametrize(
    ("number", "preload"),
    [(signal.SIGTERM, ""), (signal.SIGUSR1, PROGRAMS / "libnetwork_folder.so")],
    ids=["local", "network"],
)
def test_preemption_uploads_at_once_and_again_at_the_end(rig, start, script, s3, number, preload):
    words = ["run", "--upload", f"store:{s3.bucket}", "python", script(SAVES_A_CHECKPOINT)]
    job = start("env", f"LD_PRELOAD={preload}", VRAMTRACE, *words)
    job.stdout.readline()
    os.killpg(job.pid, number)
    assert "uploaded 1 trace" in job.stderr.readline()
    # Under another name, the tail that is on this very machine cannot help.
    early = shutil.copy(*s3.folder.iterdir(), rig.work / "early.vramtrace")
    assert process_in(early) == ("unfinished", 2000)
    job.communicate("\n")
    assert job.returncode == 0 and process_in(s3.folder) == ("finished", 2020)


def test_upload_outlives_the_killing_of_the_job(start, script, s3):
    job = start(
        VRAMTRACE, "run", "--upload", f"store:{s3.bucket}", "python", script(SAVES_A_CHECKPOINT)
    )
    job.stdout.readline()
    under_way, killed = threading.Event(), threading.Event()
    s3.once_after(8000, lambda: (under_way.set(), killed.wait(30)))
    job.terminate()
    assert under_way.wait(30)
    os.killpg(job.pid, signal.SIGKILL)
    assert job.stdout.read() == ""  # The uploader does not hold the job's output open.
    killed.set()
    assert "uploaded 1 trace" in job.stderr.read()
    assert process_in(s3.folder) == ("unfinished", 2000)


@pytest.mark.parametrize(
    ("remote", "path", "reason"),
    [
        ("unknown:bucket", os.environ["PATH"], "config file"),
        ("locked:bucket", os.environ["PATH"], "SignatureDoesNotMatch"),
        ("store:bucket", "/nowhere", "rclone is not installed"),
    ],
    ids=["unknown", "wrong key", "no rclone"],
)
def test_trouble_is_said_while_the_job_runs_on(start, script, s3, remote, path, reason):
    words = ["run", "--upload", remote, sys.executable, script(SAVES_A_CHECKPOINT)]
    job = start("env", f"PATH={path}", VRAMTRACE, *words)
    warning = job.stderr.readline()
    assert f"--upload {remote} does not work now" in warning and reason in warning
    print(file=job.stdin, flush=True)
    assert "the traces are kept in" in job.stderr.read() and job.wait() == 0


def test_rclone_is_not_traced_and_is_started_again_after_a_signal(rig, script):
    spy = rig.work / "spy/rclone"
    spy.parent.mkdir()
    spy.write_text(f"""#!/bin/sh
env >>environments
case "$*" in *copy*) mkdir once 2>/dev/null && kill -KILL $$;; esac
exec {shutil.which("rclone")} "$@"
""")
    spy.chmod(0o755)
    env = {"PATH": f"{spy.parent}:{os.environ['PATH']}"}
    run = rig.trace("--upload", "-saved", "python", script("churn(1)"), env=env).succeeded()
    seen = (rig.work / "environments").read_text()
    assert seen.count("RCLONE_CONFIG=") == 3
    assert "libvramtrace" not in seen and "VRAMTRACE_OUTPUT" not in seen
    saved = rig.work / "-saved" / run.traces[0].name
    assert saved.read_bytes() == run.traces[0].read_bytes()
    assert stat.S_IMODE(saved.stat().st_mode) == 0o600


def test_job_without_a_trace_uploads_nothing(rig, s3):
    run = rig.trace("--upload", f"store:{s3.bucket}", "true").succeeded()
    assert "upload" not in run.stderr and not list(s3.folder.iterdir())
