"""`vramtrace explain` on PyTorch's snapshots."""

import os
import pickle
import subprocess
from pathlib import Path

import pytest

from support.rig import MIB, ROOT, VRAMTRACE, ask, causes_of, explain, python_of

HERE = Path(__file__).parent
FIXTURE = HERE / "snapshots/capacity.pickle"
SHARED = ROOT.parent / "shared/snapshots"
needs_shared = pytest.mark.skipif(not SHARED.exists(), reason="no ../shared/snapshots")


def figures(answer):
    """What a snapshot and a trace both show."""
    failure = answer["failure"] or {"ledger": {}}
    point = answer["fragmentation_point"] or {"pins": []}
    peaks = ("live_bytes", "allocated_bytes", "reserved_bytes")
    ledger = ("live_bytes", "rounding_bytes", "reserved_bytes", "free_bytes")
    return {
        "peaks": [
            [device["peak"][name] for name in peaks]
            for device in answer["processes"][0]["devices"]
            if device["pool_seen"]
        ],
        "verdict": causes_of(answer)[0],
        "failure": [failure.get(name) for name in ("requested_bytes", "largest_hole_bytes")],
        "line": (failure.get("user_frame") or {}).get("line"),
        "ledger": [failure["ledger"].get(name) for name in ledger],
        "pins": [[block["address"] for block in pins["blocks"]] for pins in point["pins"]],
    }


def both(rig, job, *entries, env=None):
    path = rig.work / "snapshot.pickle"
    run = rig.trace(rig.python, HERE / "snapshot_job.py", job, path, *entries, env=env)
    return run.explain(), explain(path)


def options(text):
    return {"PYTORCH_CUDA_ALLOC_CONF": text}


@pytest.mark.parametrize(
    ("job", "env", "verdict"),
    [
        ("capacity", {}, "capacity"),
        ("fragmentation", {}, "fragmentation"),
        ("limit", {}, "limit"),
        ("absorbed", {}, "no_gpu_oom"),
        ("graph", {}, "capacity"),
        ("churn", {}, "no_gpu_oom"),
        ("churn", options("expandable_segments:True"), "no_gpu_oom"),
        ("capacity", options("expandable_segments:True"), "capacity"),
        ("churn", options("max_split_size_mb:24"), "no_gpu_oom"),
        ("churn", options("roundup_power2_divisions:4"), "no_gpu_oom"),
        ("two_devices", {"FAKE_GPU_DEVICES": "2"}, "no_gpu_oom"),
    ],
)
def test_a_trace_and_a_snapshot_of_one_run_agree(rig, job, env, verdict):
    traced, snapshot = both(rig, job, env=env)
    assert figures(snapshot) == figures(traced) and causes_of(snapshot)[0] == verdict
    assert len(snapshot["notes"]) == 1


@pytest.mark.parametrize("environment", ["torch-2.10", "torch-2.16"])
def test_other_releases(rig, environment):
    rig.python = python_of(environment)
    traced, snapshot = both(rig, "graph")
    assert figures(snapshot) == figures(traced)


def test_a_history_that_starts_mid_run(rig):
    traced, snapshot = both(rig, "fragmentation", 5)
    for name in ("verdict", "failure", "ledger"):
        assert figures(snapshot)[name] == figures(traced)[name]
    assert sorted(*figures(snapshot)["pins"]) == sorted(*figures(traced)["pins"])
    assert "starts mid-run" in snapshot["notes"][1]


def snapshot_of(rig, job, *entries):
    path = rig.work / f"{job}.pickle"
    rig.run(rig.python, HERE / "snapshot_job.py", job, path, *entries, folder=rig.work).succeeded()
    return path


@pytest.mark.parametrize(("job", "steps"), [("one_pass", 1), ("train", 5)])
def test_steps_are_passes_of_the_model(rig, job, steps):
    assert explain(snapshot_of(rig, job))["steps"] == steps


def test_what_is_older_than_the_history(rig):
    path = snapshot_of(rig, "train", 400)
    peak = explain(path)["peak"]
    (recorded,) = [row for row in ask("replay", path)["alternatives"] if row["change"] is None]
    assert recorded["peak_reserved_bytes"] == peak["reserved_bytes"]
    # The gradients are from the first pass, and the peak has more from a later one.
    owners = {owner["operation"]["name"] for owner in peak["owners"] if owner["operation"]}
    assert owners == {"(older than the history)", "(the backward pass)"}


def test_a_history_of_one_entry_shows_nothing(rig):
    path = snapshot_of(rig, "train", 1)
    answer = explain(path)
    assert (causes_of(answer), answer["steps"]) == (["undetermined"], None)
    assert "max_entries" in answer["notes"][1]
    replay = subprocess.run([VRAMTRACE, "replay", path], capture_output=True, text=True)
    assert replay.returncode == 2 and "no requests" in replay.stderr


@pytest.mark.parametrize(("job", "is_near_miss"), [("retry", True), ("emptied", False)])
def test_a_retry_is_told_from_emptying_the_cache(rig, job, is_near_miss):
    notes = explain(snapshot_of(rig, job))["notes"]
    assert any("The GPU was full once" in note for note in notes) == is_near_miss
    assert len(notes) == 1 + is_near_miss


@pytest.mark.parametrize("job", ["oversized_request", "non_framework"])
def test_what_needs_the_devices_size_is_left_open(rig, job):
    traced, snapshot = both(rig, job)
    assert (causes_of(traced), causes_of(snapshot)) == ([job], ["undetermined"])


@needs_shared
@pytest.mark.parametrize(
    ("name", "cause", "size", "live"),
    [
        ("capacity", "capacity", 64, 976.25),
        ("fragmentation", "fragmentation", 256, 160),
        ("leak", "leak", 32, 985.27),
    ],
)
def test_staged_snapshots(name, cause, size, live):
    answer = explain(SHARED / f"torch_{name}_oom.pickle")
    assert causes_of(answer)[0] == cause and answer["failure"]["requested_bytes"] == size * MIB
    assert answer["failure"]["ledger"]["live_bytes"] / MIB == pytest.approx(live, abs=0.005)
    if name == "capacity":
        assert answer["failure"]["user_frame"]["line"] == 10
        held = [size / MIB for size in answer["failure"]["categories"].values() if size > MIB]
        assert held == [320, 320, 320, 16.25] and answer["failure"]["short_by_bytes"]
    if name == "leak":
        (line,) = answer["leak"]["lines"]
        assert (line["user_frame"]["line"], line["bytes_per_step"]) == (28, 32 * MIB)
        assert answer["failure"]["loop_step"] == 28
    if name == "fragmentation":
        assert answer["failure"]["largest_hole_bytes"] == 100 * MIB
        assert answer["fragmentation_point"]["stack"][1]["line"] == 17
        for setting, peak in [("expandable_segments:True", 960), ("max_split_size_mb:64", 980)]:
            replay = ask("replay", SHARED / f"torch_{name}_oom.pickle", "--alloc-conf", setting)
            assert replay["checked"] and replay["fits"]
            assert replay["peak_reserved_bytes"] == peak * MIB


@needs_shared
@pytest.mark.parametrize(("system", "requests"), [("linux", 6488), ("windows", 1721)])
def test_the_model_picks_the_addresses_of_real_gpus(system, requests):
    path = SHARED / f"public/transformer-midrun-{system}.pickle"
    answer = ask("replay", path, "--capacity", "80G")
    assert answer["reproduced"] and answer["reproduced_requests"] == requests
    assert "start of the run" in answer["unchecked_because"]
    assert ask("top", path)["live_bytes"] == explain(path)["peak"]["live_bytes"]
    assert ask("diff", path, path)["growth_bytes"] == 0


@needs_shared
@pytest.mark.parametrize(
    ("name", "cause", "at_end", "live", "reserved"),
    [
        ("transformer-midrun-linux", "no_gpu_oom", 15568596996, 22827925508, 23842521088),
        ("transformer-midrun-windows", "no_gpu_oom", 1373919236, 13923997700, 14180941824),
        ("inference-oom-old-schema", "undetermined", 11840159744, 11840159744, 11844714496),
    ],
)
def test_public_snapshots(name, cause, at_end, live, reserved):
    answer = explain(SHARED / f"public/{name}.pickle")
    assert causes_of(answer) == [cause]
    assert answer["processes"][0]["devices"][0]["end"]["live_bytes"] == at_end
    assert (answer["peak"]["live_bytes"], answer["peak"]["reserved_bytes"]) == (live, reserved)
    files = [owner["user_frame"]["file"] for owner in answer["peak"]["owners"] if owner["stack"]]
    assert files and all(file.endswith(".py") and "site-packages" not in file for file in files)


def saved(tmp_path, snapshot, protocol=4):
    path = tmp_path / "snapshot.pickle"
    path.write_bytes(pickle.dumps(snapshot, protocol))
    return path


@needs_shared
def test_what_a_snapshot_cannot_vouch_for(tmp_path):
    path = SHARED / "torch_fragmentation_oom.pickle"
    assert "not show the GPU" in ask("replay", path, "--capacity", "2G")["unchecked_because"]
    # The same length keeps the pickle whole.
    windows = tmp_path / "windows.pickle"
    windows.write_bytes(path.read_bytes().replace(b"scenarios.py", b"C:\\script.py"))
    fix = explain(windows)["fixes"][0]
    assert fix["evidence"] == "replayed_request" and "max_split_size_mb" in fix["change"]


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_protocols(tmp_path, protocol):
    answer = explain(saved(tmp_path, pickle.loads(FIXTURE.read_bytes()), protocol))
    assert figures(answer) == figures(explain(FIXTURE)) and causes_of(answer) == ["capacity"]
    assert answer["failure"]["fatal"] is answer["failure"]["pid"] is None


def test_the_segments_alone_of_pytorch_1(tmp_path):
    blocks = [{"size": 512, "state": "inactive"}, {"size": 1024, "state": "active_allocated"}]
    segments = [{"device": 3, "address": 1 << 40, "total_size": 2 * MIB, "blocks": blocks}]
    answer = explain(saved(tmp_path, segments))
    assert causes_of(answer) == ["undetermined"] and "no history" in answer["notes"][1]
    peak = answer["peak"]
    assert (peak["device"], peak["live_bytes"], peak["reserved_bytes"]) == (3, 1024, 2 * MIB)


def test_a_history_with_holes_gives_no_all_clear(tmp_path):
    snapshot = pickle.loads(FIXTURE.read_bytes())
    (history,) = snapshot["device_traces"]
    history[:] = [entry for entry in history if entry["action"] not in ("oom", "free_completed")]
    answer = explain(saved(tmp_path, snapshot))
    assert causes_of(answer) == ["undetermined"] and "events are missing" in answer["notes"][1]


def test_a_pipe_a_folder_and_no_file_left_behind(tmp_path):
    command = [VRAMTRACE, "explain", "-"]
    env = {**os.environ, "TMPDIR": str(tmp_path)}
    text = subprocess.check_output(command, input=FIXTURE.read_bytes(), env=env)
    assert text.startswith(b"Out of memory on GPU 0: capacity.") and not list(tmp_path.iterdir())
    assert explain(FIXTURE.parent) == explain(FIXTURE)


def refusal(path):
    result = subprocess.run(
        [VRAMTRACE, "explain", path], capture_output=True, text=True, timeout=20
    )
    (line,) = result.stderr.splitlines()
    assert (result.returncode, result.stdout) == (2, "")
    return line


@pytest.mark.parametrize("protocol", [2, 4])
def test_nothing_in_a_pickle_is_run(tmp_path, protocol):
    class Maker:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    assert "nothing was run" in refusal(saved(tmp_path, {"segments": [Maker()]}, protocol))
    assert not (tmp_path / "made").exists()


SEGMENT = {"address": 0, "total_size": 0, "blocks": []}
TERABYTE = {**SEGMENT, "total_size": 1 << 40, "is_expandable": True}
BAD = {
    "cut off": FIXTURE.read_bytes()[:5000],
    "no list of segments": pickle.dumps({"weights": [1.0]}),
    "repeats its records": pickle.dumps([SEGMENT] * 1000),
    "no valid total_size": pickle.dumps([{**SEGMENT, "total_size": -1}]),
    "overruns": pickle.dumps([{**SEGMENT, "blocks": [{"size": 512}]}]),
    "128 devices": pickle.dumps([{**SEGMENT, "device": 128}]),
    "implausible": pickle.dumps([TERABYTE]),
    "levels of nesting": b"\x80\x04" + b"(" * 2000,
    "outside any container": b"\x80\x04" + b"N" * (2 << 20),
    "for one string": b"\x80\x04\x8d" + b"\xff" * 8,
    "damaged": b"\x80\x04h\x07.",
}


@pytest.mark.parametrize("message", BAD)
def test_bad_pickle(tmp_path, message):
    (tmp_path / "bad").write_bytes(BAD[message])
    assert message in refusal(tmp_path / "bad")


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "huge").open("wb") as file:
        file.write(b"\x80\x04")
        file.truncate(17 << 30)
    assert "limit of 16 GiB" in refusal(tmp_path / "huge")
