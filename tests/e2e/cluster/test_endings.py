"""How each process ended, and whether the OOM killer did it."""

import os
from pathlib import Path

import pytest

from support.rig import MIB, VRAMTRACE, causes_of

LIMIT = 128 * MIB
HOG = f"bytearray(b'x') * {2 * LIMIT}"


@pytest.fixture
def cgroup():
    """A real one under our own, with little memory."""
    lines = [line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines()]
    own = {controllers: path for _, controllers, path in lines}
    top, limit, no_swap = (
        (f"memory{own['memory']}", "memory.limit_in_bytes", "memory.swappiness")
        if "memory" in own
        else (f".{own.get('')}", "memory.max", "memory.swap.max")
    )
    group = Path("/sys/fs/cgroup", top, f"vramtrace-test-{os.getpid()}")
    try:
        group.mkdir()
    except OSError as error:
        pytest.skip(f"cannot make a cgroup: {error}")
    try:
        if not (group / limit).exists():
            pytest.skip("our cgroup does not pass its memory controller on")
        (group / limit).write_text(str(LIMIT))
        (group / no_swap).write_text("0")
        yield group
    finally:
        group.rmdir()


def trace_in(cgroup, rig, *command):
    folder = rig.new_folder()
    enter = ["sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"', cgroup]
    return rig.run(*enter, VRAMTRACE, "run", "-o", folder, *command, folder=folder)


@pytest.mark.parametrize("parent", [[], ["sh", "-c", '"$@"; exit 3', "sh"]])
def test_oom_killer(rig, script, cgroup, parent):
    run = trace_in(cgroup, rig, *parent, "python", script(f"allocate(5 << 20)\n{HOG}"))
    answer = run.explain()
    assert answer["causes"] == [{"kind": "host_oom", "bytes": LIMIT}]
    assert (answer["processes"][0]["signal"], answer["peak"]["live_bytes"]) == (9, 5 * MIB)
    assert "OOM killer ended this process" in run.stderr and "128 MiB of RAM" in run.stderr


def test_oom_killer_takes_a_process_that_nobody_waits_for(rig, script, cgroup):
    job = script(f"""
import os, signal, time
signal.signal(signal.SIGCHLD, signal.SIG_IGN)
if (child := os.fork()) == 0:
    allocate(1)
    {HOG}
while os.path.exists(f"/proc/{{child}}"):
    time.sleep(0.01)
""")
    assert causes_of(trace_in(cgroup, rig, "python", job).explain()) == ["host_oom"]


@pytest.mark.parametrize(("status", "cause"), [(1, "host_oom"), (0, "no_gpu_oom")])
def test_oom_killer_takes_a_worker(rig, script, cgroup, status, cause):
    job = script(f"""
import subprocess, sys
allocate(1)
assert subprocess.run([sys.executable, "-c", "{HOG}"]).returncode == -9
sys.exit({status})
""")
    answer = trace_in(cgroup, rig, "python", job).explain()
    assert causes_of(answer) == [cause] and answer["processes"][0]["oom_killed_pid"]


def test_plain_kill_is_not_blamed_on_memory(rig, script, cgroup):
    run = trace_in(cgroup, rig, "python", script("import os\nallocate(1)\nos.kill(os.getpid(), 9)"))
    assert causes_of(run.explain()) == ["no_gpu_oom"]
    assert "GPU memory was not the cause" in run.stderr


@pytest.mark.parametrize(
    "wait",
    ["wait()", "waitpid(-1, 0)", "wait3(0)", "wait4(-1, 0)", "waitid(os.P_ALL, 0, os.WEXITED)"],
)
def test_every_way_of_waiting_gives_the_childs_ending(rig, script, wait):
    job = script(f"""
import os
for end in (lambda: os._exit(7), os.abort):
    if os.fork() == 0:
        allocate(1)
        end()
    print(*(part for part in os.{wait}[1:4] if isinstance(part, int)))
""")
    run = rig.trace("python", job).succeeded()
    endings = {(each["exit_code"], each["signal"]) for each in run.explain()["processes"]}
    assert endings == {(0, None), (7, None), (None, 6)}
    assert run.stdout == rig.run("python", job, folder=run.folder).stdout


def test_absorbed_failure_is_not_announced(rig, script):
    job = script("import time\nfor size in (1 << 50, 1): allocate(size)\ntime.sleep(3)")
    assert "Out of memory" not in rig.trace("python", job).succeeded().stderr
