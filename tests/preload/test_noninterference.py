"""The recorder never harms the job that it watches."""

import json
import os
import shutil
from pathlib import Path

import pytest

from support.rig import PROGRAMS, RECORDER, causes_of, explain

ON_NFS = {"LD_PRELOAD": f"{RECORDER}:{PROGRAMS / 'libnetwork_folder.so'}"}


@pytest.fixture(autouse=True)
def no_samples(monkeypatch):
    """Without NVML the device is sampled only at failures, so events can be counted exactly."""
    monkeypatch.setenv("FAKE_GPU_NVML", "broken")


def events_of(run):
    return sorted(process["events"] for process in run.explain()["processes"])


def test_process_without_cuda_gets_no_file_and_no_thread(rig):
    run = rig.preload("sh", "-c", "ls /proc/$$/task /proc/$$/fd").succeeded()
    assert not run.folder.exists()
    plain = rig.run("sh", "-c", "ls /proc/$$/task /proc/$$/fd", folder=run.folder)
    assert len(run.stdout.split()) == len(plain.stdout.split())


def test_recording_takes_no_thread_context_or_device_memory(rig, script):
    job = script("""
import os
churn(10_000)
assert allocate(1 << 50) is None
left, total, flags, active = ctypes.c_size_t(), ctypes.c_size_t(), ctypes.c_int(), ctypes.c_int()
cuda.cuMemGetInfo_v2(ctypes.byref(left), ctypes.byref(total))
cuda.cuDevicePrimaryCtxGetState(1, ctypes.byref(flags), ctypes.byref(active))
print(len(os.listdir("/proc/self/task")), total.value - left.value, active.value)
""")
    run = rig.preload("python", job, env={"FAKE_GPU_DEVICES": "2", "FAKE_GPU_NVML": ""})
    assert run.stdout == "1 0 0\n" and events_of(run) > [20_002]


def test_disable_passes_everything_through(rig):
    run = rig.preload(PROGRAMS / "driver_program", "resolver", env={"VRAMTRACE_DISABLE": "1"})
    assert (run.status, run.stderr, run.folder.exists()) == (1, "", False)


def test_errno_is_kept(rig, script):
    job = script("""
free(allocate(1))
ctypes.set_errno(123)
churn(5000)
allocate(1 << 50)
print(ctypes.get_errno())
""")
    assert rig.preload("python", job, env={"FAKE_GPU_NVML": ""}).stdout == "123\n"


def test_threads_lose_nothing(rig, script):
    job = script("""
from threading import Thread
threads = [Thread(target=churn, args=[5000]) for _ in range(8)]
for thread in threads: thread.start()
for thread in threads: thread.join()
""")
    (process,) = rig.preload("python", job).succeeded().explain()["processes"]
    assert (process["events"], process["devices"][0]["end"]["driver_bytes"]) == (80_000, 0)


def test_forked_child_has_its_own_trace_only_if_it_allocates(rig, script):
    job = script("""
import os, sys
kept = allocate(100)
for work in (lambda: free(kept), lambda: churn(3)):
    if os.fork() == 0:
        work()
        sys.exit(0)
    assert os.wait()[1] == 0
churn(10)
""")
    run = rig.preload("python", job).succeeded()
    assert events_of(run) == [6, 21]
    assert {process["coverage"] for process in run.explain()["processes"]} == {"finished"}


def test_fork_while_another_thread_records(rig, script):
    # The child takes the recorder's lock as it exits.
    job = script("""
import os, signal, threading
threading.Thread(target=churn, args=[10**9], daemon=True).start()
for _ in range(300):
    if os.fork() == 0:
        signal.alarm(20)
        ctypes.CDLL(None).exit(0)
    assert os.wait()[1] == 0
""")
    (process,) = rig.preload("python", "-Wignore", job).succeeded().explain()["processes"]
    assert process["coverage"] == "finished"


def test_exec_starts_a_new_trace(rig, script):
    job = script("""
import os, sys
churn(len(sys.argv))
if len(sys.argv) == 1:
    os.execv(sys.executable, [sys.executable, __file__, "again"])
""")
    assert events_of(rig.preload("python", job).succeeded()) == [2, 4]


def test_job_that_closes_and_reuses_our_descriptor(rig, script):
    job = script("""
import os
churn(10)
ours, = [int(n) for n in os.listdir("/proc/self/fd")
         if os.path.realpath(f"/proc/self/fd/{n}").endswith(".vramtrace")]
os.dup2(os.open("own.txt", os.O_RDWR | os.O_CREAT), ours)
churn(20_000)
""")
    assert events_of(rig.preload("python", job).succeeded()) == [40_020]
    assert (rig.work / "own.txt").read_bytes() == b""


def test_closed_standard_output_is_not_taken_for_the_trace(rig, script):
    job = script("""
import os
cuda.cuCtxSetCurrent(context)
cuda.cuMemGetInfo_v2(ctypes.byref(ctypes.c_size_t()), ctypes.byref(ctypes.c_size_t()))
os.close(1)
churn(1)
assert not os.path.exists("/proc/self/fd/1")
""")
    assert events_of(rig.preload("python", job).succeeded()) == [3]  # With the question.


def test_changing_directory_and_environment_does_not_move_the_trace(rig, script):
    job = script("import os\nos.environ.pop('VRAMTRACE_OUTPUT')\nos.chdir('/')\nchurn(1)")
    rig.preload("python", job, env={"VRAMTRACE_OUTPUT": "a/b"}).succeeded()
    assert explain(rig.work / "a/b")["processes"][0]["events"] == 2


def test_unwritable_folder_is_said_once(rig, script):
    job = script("churn(100)\nprint('done')")
    run = rig.preload("python", job, env={"VRAMTRACE_OUTPUT": "/proc/nowhere"}).succeeded()
    assert run.stdout == "done\n"
    (line,) = run.stderr.splitlines()
    assert "cannot record in /proc/nowhere" in line


def test_events_on_a_gpu_that_no_trace_can_name_are_counted(rig, script):
    job = script("""
import torch
torch.empty(1, device=0)
report = ctypes.CDLL(None)._ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE
report(ctypes.c_int64(512), None, None, 0xff01)  # CUDA, device -1.
""")
    answer = rig.trace("python", job).succeeded().explain()
    assert (answer["processes"][0]["lost_events"], causes_of(answer)) == (1, ["undetermined"])
    assert "1 event could not be recorded" in answer["notes"][0]


def test_job_that_copies_its_own_trace_still_reads_as_running(rig, script):
    job = script("""
import os, shutil, subprocess
churn(1)
shutil.copytree(os.environ["VRAMTRACE_OUTPUT"], "backup")
subprocess.run([os.environ["VRAMTRACE"], "explain", "--json", os.environ["VRAMTRACE_OUTPUT"]])
""")
    answer = json.loads(rig.trace("python", job).succeeded().stdout)
    assert answer["processes"][0]["coverage"] == "still_running"


SPOOLED_JOB = """
import os, sys
churn(3000)
allocate(1 << 50)
churn(5)
assert not any(line.rstrip().endswith(".vramtrace") for line in open("/proc/self/maps"))
if sys.argv[1] == "killed":
    os.kill(os.getpid(), 9)
"""


def spool_of(run):
    return Path(f"/dev/shm/{os.geteuid()}-{run.traces[0].name}.tail")


@pytest.mark.parametrize("ending", ["exits", "killed"])
def test_network_folder_is_never_mapped_and_gets_everything(rig, script, ending):
    env = {"LD_PRELOAD": str(PROGRAMS / "libnetwork_folder.so")}
    run = rig.trace("python", script(SPOOLED_JOB), ending, env=env)
    (process,) = run.explain()["processes"]
    assert run.status == (0 if ending == "exits" else -9)
    assert (process["coverage"], process["events"]) == ("finished", 6012)
    assert not spool_of(run).exists()


def test_tail_left_on_the_node(rig, script):
    run = rig.preload("python", script(SPOOLED_JOB), "killed", env=ON_NFS)
    try:
        assert events_of(run) == [6012]
        answer = explain(Path(shutil.copy(run.traces[0], rig.work / "laptop.vramtrace")))
        assert answer["processes"][0]["coverage"] == "tail_elsewhere"
        assert causes_of(answer) == ["oversized_request"]
    finally:
        spool_of(run).unlink()
