"""`vramtrace run` stands for its job: killed, nested, moved, or before a change of user."""

import os
import select
import shutil
import stat
import subprocess
import tempfile
from pathlib import Path

import pytest

from support.rig import BUILD, RECORDER, VRAMTRACE, causes_of, explain

NOBODY = 65534
DROP = f"import os; os.setgid({NOBODY}); os.setuid({NOBODY})\n"
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="changing user takes root")


def install(prefix):
    for folder, file in [("bin", VRAMTRACE), ("lib", RECORDER)]:
        (prefix / folder).mkdir(parents=True)
        shutil.copy(file, prefix / folder)
    return prefix / "bin/vramtrace"


@pytest.fixture
def public():
    """A folder that anyone can read, with a fake driver and a program that runs out of memory."""
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        folder = Path(name)
        folder.chmod(0o755)
        for file in [
            "fake_gpu/libcuda.so.1",
            "fake_gpu/libfake_card.so",
            "programs/driver_program",
        ]:
            shutil.copy(BUILD / file, folder)
        yield folder


@pytest.mark.parametrize("start", ["", pytest.param(DROP, marks=needs_root)], ids=["same", "other"])
def test_sigkill_ends_the_job_whichever_user_it_is(rig, start):
    job = "import os, time\n" + start + "print(flush=True); time.sleep(120)"
    with subprocess.Popen([VRAMTRACE, "run", rig.python, "-c", job], stdout=subprocess.PIPE) as run:
        run.stdout.readline()
        run.kill()
        # The pipe closes when the job ends.
        assert select.select([run.stdout], [], [], 60)[0] and run.stdout.read() == b""


@pytest.mark.parametrize("name", ["my env", "env-12:30", "$LIB"])
def test_installed_where_ld_preload_cannot_point(rig, script, public, name):
    folder = rig.new_folder()
    launcher = ["env", f"LD_LIBRARY_PATH={BUILD / 'fake_gpu'}", "python", script("churn(1)")]
    words = [install(public / name), "run", "-o", folder, *launcher]
    run = rig.run(*words, folder=folder, env={"TMPDIR": str(public)}).succeeded()
    assert len(run.traces) == 1 and "ld.so" not in run.stderr


def test_nested_run_of_another_installation(rig, script, public):
    inner = rig.new_folder()
    run = rig.trace(install(public / "other"), "run", "-o", inner, "python", script("churn(1)"))
    assert len(explain(inner)["processes"]) == 1
    assert run.stderr.splitlines()[-1].endswith(f"which put its traces in {inner}")
    assert "no process was recorded" not in run.stderr


@needs_root
def test_job_that_changes_user_and_then_starts_a_program(tmp_path, public):
    private = tmp_path / "private"
    private.mkdir(0o700)
    drop = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
    words = [install(private), "run", "-o", tmp_path / "a/b", *drop, "./driver_program", "linked"]
    env = {"PATH": os.environ["PATH"], "LD_LIBRARY_PATH": str(public), "TMPDIR": str(public)}
    run = subprocess.run(words, cwd=public, env=env, umask=0, capture_output=True, check=False)
    assert b"ld.so" not in run.stderr and b"Out of memory" in run.stderr
    made = [tmp_path / "a", *(tmp_path / "a").rglob("*"), *public.glob("vramtrace.*")]
    assert [stat.S_IMODE(path.stat().st_mode) for path in made] == [0o755, 0o755, 0o600, 0o755]
    assert {path.stat().st_uid for path in made} == {0}


@needs_root
def test_job_that_changes_user_in_mid_run(rig, script):
    job = script(f"""
import os, random, resource
resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, 500_000))
churn(1)
{DROP}
os.closerange(20, 100)
for _ in range(100_000): free(allocate(random.randrange(1, 1 << 20)))
allocate(1 << 50)
""")
    answer = rig.trace("python", job).succeeded().explain()
    (process,) = answer["processes"]
    assert causes_of(answer) == ["oversized_request"]
    assert process["dropped_events"] > 0 and process["coverage"] == "finished"


def test_true_reason_when_no_trace_can_be_written(rig, script):
    folder = rig.new_folder()
    run = rig.run(
        VRAMTRACE,
        "run",
        "-o",
        folder / "a",
        "sh",
        "-c",
        'touch "$0"; python "$1"',
        folder,
        script("churn(1)"),
        folder=folder,
    )
    assert "could not be written" in run.stderr.splitlines()[-1]
    assert run.stderr.splitlines()[-1].endswith("Not a directory.")
