"""Who else is on the card, and failures that name no size."""

import pytest

from support.answers import assert_adds_up
from support.driver_checks import neighbour
from support.rig import MIB, PROGRAMS, causes_of

CONTEXT = 300 * MIB
GREEDY = "kept = [allocate(1 << 30) for _ in range(3)]\nraise SystemExit(1)"


@pytest.fixture(autouse=True)
def contexts_take_memory(monkeypatch):
    monkeypatch.setenv("FAKE_GPU_CONTEXT_BYTES", str(CONTEXT))


@pytest.mark.parametrize(
    ("nvml", "pid_offset", "words"),
    [
        ("", 0, "neighbour.py (pid"),
        ("foreign", 1_000_000, "of the GPU's 8 GiB: pid 1"),
        ("own", None, "NVML does not list"),
        ("absent", None, "held about"),
        ("zero", None, "held about"),
    ],
)
def test_neighbour_however_nvml_lists_it(rig, script, nvml, pid_offset, words):
    with neighbour(rig, 0.7) as (pid, size):
        run = rig.trace("python", script(GREEDY), env={"FAKE_GPU_NVML": nvml})
    answer = run.explain()
    ledger = answer["failure"]["ledger"]
    assert answer["causes"] == [{"kind": "other_process", "bytes": size + CONTEXT}]
    assert ledger["unattributed_bytes"] == CONTEXT
    assert_adds_up(rig, ledger, slack=CONTEXT)
    listed = [(each["pid"], each["program"] is None) for each in ledger["other_processes"]]
    assert listed == ([] if pid_offset is None else [(pid + pid_offset, nvml == "foreign")])
    assert words in run.stderr


@pytest.mark.parametrize("nvml", ["", "foreign", "own", "absent", "zero", "broken"])
def test_a_process_alone_is_not_its_own_neighbour(rig, script, nvml):
    job = script("while allocate(1 << 30): pass")
    answer = rig.trace("python", job, env={"FAKE_GPU_NVML": nvml}).explain()
    assert causes_of(answer) == ["capacity"]
    assert answer["failure"]["ledger"]["other_processes_bytes"] == 0


def test_without_nvml_a_neighbour_is_undetermined(rig, script):
    with neighbour(rig, 0.7):
        answer = rig.trace("python", script(GREEDY), env={"FAKE_GPU_NVML": "broken"}).explain()
    assert causes_of(answer) == ["undetermined"]
    assert answer["notes"] == ["Other processes were not seen: NVML did not start."]


def test_devices_are_joined_by_uuid_not_by_index(rig, script, monkeypatch):
    monkeypatch.setenv("FAKE_GPU_DEVICES", "2")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1")
    job = script("while allocate(1 << 30): pass")
    with neighbour(rig, 0.7):
        for visible, cause in [("1,0", "other_process"), ("0,1", "capacity")]:
            answer = rig.trace("python", job, env={"CUDA_VISIBLE_DEVICES": visible}).explain()
            assert (causes_of(answer), answer["failure"]["device"]) == ([cause], 0)


@pytest.mark.parametrize("nvml", ["", "foreign"])
def test_another_rank_of_the_job_is_named(rig, script, nvml):
    job = script("""
import os, subprocess, sys
if os.environ["RANK"] == "1":
    sys.exit(allocate(2 << 30) is None)
allocate(6 << 30)
subprocess.run([sys.executable, __file__], env={**os.environ, "RANK": "1"})
print(os.getpid())
""")
    run = rig.trace("python", job, env={"RANK": "0", "FAKE_GPU_NVML": nvml}).succeeded()
    answer = run.explain()
    (other,) = answer["failure"]["ledger"]["other_processes"]
    assert (answer["failure"]["rank"], causes_of(answer)) == (1, ["other_process"])
    assert (other["rank"], other["same_job"], other["pid"]) == (0, True, int(run.stdout))
    assert "rank 0 of this job" in run.stderr and "give each rank a GPU" in run.stderr


def test_a_neighbours_arguments_stay_out_of_the_trace(rig, script, stock):
    job = script("""
import subprocess, sys
if sys.argv[1:]:
    subprocess.run([sys.executable, __file__])
allocate(1 << 50)
""")
    run = rig.preload("python", job, "--hf-token=secret").succeeded()
    text = "".join(str(batch) for trace in run.traces for batch in stock.batches(trace))
    assert "neighbours" in text and "secret" not in text


def test_no_room_for_a_context(rig):
    with neighbour(rig, 0.99) as (pid, _):
        run = rig.trace(PROGRAMS / "cuda_program_shared")
    answer = run.explain()
    failure = answer["failure"]
    assert (failure["refused_by"], failure["requested_bytes"]) == ("cuDevicePrimaryCtxRetain", None)
    assert causes_of(answer) == ["other_process"] and f"neighbour.py (pid {pid})" in run.stderr
    assert answer["processes"][0]["failures"]["fatal"] == 1


@pytest.mark.parametrize(
    ("variable", "api"),
    [("FAKE_GPU_MODULE_BYTES", "cuModuleLoadData"), ("FAKE_GPU_LAUNCH_BYTES", "cuLaunchKernel")],
)
def test_no_room_for_a_module_or_a_launch(rig, script, variable, api):
    job = script("""
allocate(7800 << 20)
module, function = ctypes.c_void_p(), ctypes.c_void_p()
result = cuda.cuModuleLoadData(ctypes.byref(module), b"code")
result = result or cuda.cuModuleGetFunction(ctypes.byref(function), module, b"f")
raise SystemExit(result or cuda.cuLaunchKernel(function, *[1] * 6, 0, None, None, None))
""")
    run = rig.trace("python", job, env={variable: str(200 * MIB)})
    assert (run.status, causes_of(run.explain())) == (2, ["capacity"])
    assert f"ran out in {api}." in run.stderr


def test_no_room_to_pin_is_not_the_gpus_fault(rig, script):
    job = script("""
for _ in range(3):
    cuda.cuCtxSetCurrent(context)
    cuda.cuMemHostAlloc(ctypes.byref(ctypes.c_void_p()), ctypes.c_size_t(40 << 20), 0)
""")
    run = rig.trace("python", job, env={"FAKE_GPU_PINNED_BYTES": str(100 * MIB)})
    assert run.explain()["causes"] == [{"kind": "host_oom", "bytes": 80 * MIB}]
    assert "Out of memory on the host" in run.stderr


def test_samples_are_rate_limited_but_come_at_every_failure(rig, script, stock):
    job = script("""
import time
start = time.monotonic()
while time.monotonic() < start + 1.5: churn(100)
print(time.monotonic() - start)
for _ in range(5): allocate(1 << 50)
""")
    run = rig.preload("python", job).succeeded()
    kinds = [stock.pb.Kind.Name(event[0]) for event in stock.all_events(*run.traces)]
    first_failure = kinds.index("FAILURE")
    # At the context, at the first allocation, once a second from then on, and at the failure.
    assert 3 <= kinds[:first_failure].count("DEVICE_FREE") <= 3 + float(run.stdout)
    assert kinds[first_failure - 2 :] == ["OWN_USE", "DEVICE_FREE", "FAILURE"] * 5


def test_each_device_has_its_own_ledger(rig, script):
    job = script("""
allocate(2 << 20)
cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 1)
allocate(4 << 20)
cuda.cuDevicePrimaryCtxRelease_v2(0)
""")
    answer = rig.trace("python", job, env={"FAKE_GPU_DEVICES": "2"}).explain()
    devices = answer["processes"][0]["devices"]
    figures = [(each["peak"]["driver_bytes"], each["end"]["driver_bytes"]) for each in devices]
    assert figures == [(2 * MIB, 0), (4 * MIB, 4 * MIB)]
