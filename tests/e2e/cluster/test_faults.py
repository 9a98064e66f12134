"""What goes wrong on a cluster. tests/preload/test_noninterference.py has the faults of one
process, and test_disks.py those of its disk.
"""

import json

import pytest

from support.rig import PROGRAMS, RECORDER


@pytest.fixture(autouse=True)
def no_samples(monkeypatch):
    monkeypatch.setenv("FAKE_GPU_NVML", "broken")


DELETES = """
import os, shutil
churn(10)
shutil.rmtree(os.environ["VRAMTRACE_OUTPUT"])
churn(20_000)
"""


@pytest.mark.parametrize("end", ["", "allocate(1 << 50)\nos._exit(1)"])
def test_deleted_trace_comes_back_at_a_failure_or_the_exit(rig, script, end):
    assert (
        rig.preload("python", script(DELETES + end)).explain()["processes"][0]["events"] >= 40_020
    )


def test_deleted_trace_of_a_killed_job_is_said_to_be_lost(rig, script):
    assert "lost 1 trace" in rig.trace("python", script(DELETES + "os.kill(os.getpid(), 9)")).stderr


SHORTENS = """
import glob, os, shutil
churn(5000)
(path,) = glob.glob(os.environ["VRAMTRACE_OUTPUT"] + "/*")
{}
size = os.path.getsize(path)
churn(20_000)
allocate(1 << 50)
print(size)
"""


@pytest.mark.parametrize(
    "harm",
    ["os.truncate(path, 0)", "os.truncate(path, 100)", "open(path, 'w').write('notes')"],
    ids=["emptied", "cut", "overwritten"],
)
def test_truncated_trace_is_left_alone_and_the_job_runs_on(rig, script, harm):
    run = rig.preload("python", script(SHORTENS.format(harm))).succeeded()
    (line,) = run.stderr.splitlines()
    assert "was truncated" in line
    assert [each.stat().st_size for each in run.folder.iterdir()] == [int(run.stdout)]


def test_trace_comes_back_after_another_file_took_its_name(rig, script):
    harm = "open(path + '.other', 'w').close(); os.rename(path + '.other', path)"
    run = rig.preload("python", script(SHORTENS.format(harm))).succeeded()
    assert run.explain()["processes"][0]["events"] == 50_002


def test_job_that_closes_all_descriptors(rig, script):
    job = script("import os\nfor _ in range(3):\n    churn(20_000)\n    os.closerange(0, 1 << 16)")
    (process,) = rig.trace("python", job).succeeded().explain()["processes"]
    assert (process["events"], process["coverage"]) == (120_000, "finished")


def test_data_loader_workers_and_spawn(rig):
    (rig.work / "job.py").write_text("""
import json, torch
from torch.utils.data import DataLoader

def child(number):
    torch.empty(3 << 20, dtype=torch.uint8, device="cuda")

if __name__ == "__main__":
    kept = torch.empty(1 << 20, dtype=torch.uint8, device="cuda")
    batches = [
        batch.tolist()
        for start in ("fork", "spawn")
        for batch in DataLoader(range(4), 2, num_workers=1, multiprocessing_context=start)
    ]
    torch.multiprocessing.spawn(child)
    print(json.dumps(batches))
""")
    run = rig.trace("python", "job.py").succeeded()
    assert json.loads(run.stdout) == [[0, 1], [2, 3]] * 2
    processes = run.explain()["processes"]
    peaks = sorted(
        (each["devices"][0]["peak"]["live_bytes"], each["exit_code"]) for each in processes
    )
    assert peaks == [(1 << 20, 0), (3 << 20, 0)]


@pytest.mark.parametrize(
    "title",
    ["python train.py hf_token=hunter2", "worker url=https://host/hunter2", "a --key hunter2"],
)
def test_secret_in_a_process_title(rig, stock, title):
    folder = rig.new_folder()
    env = {"VRAMTRACE_OUTPUT": str(folder), "LD_PRELOAD": str(RECORDER)}
    retitled = ["bash", "-c", 'exec -a "$0" "$1" resolver', title, PROGRAMS / "driver_program"]
    run = rig.run(*retitled, folder=folder, env=env)
    assert run.explain()["processes"][0]["program"] == title.split()[0]
    assert "hunter2" not in "".join(map(str, stock.batches(*run.traces)))


def test_forked_worker_does_not_keep_the_trace_on_disk(rig, script):
    job = script("""
import glob, os
churn(10)
def holds_trace():
    held = [os.path.realpath(each) for each in glob.glob("/proc/self/fd/*")]
    return any(".vramtrace" in each for each in [*held, *open("/proc/self/maps")])
if os.fork() == 0:
    os._exit(holds_trace())
assert os.wait()[1] == 0 and holds_trace()
""")
    rig.preload("python", job).succeeded()
