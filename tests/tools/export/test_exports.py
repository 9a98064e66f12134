"""Each export is read by the tool that it is for, and gives the peak that `explain` gives."""

import csv
import importlib.util
import json
import pickle
import pickletools
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from support.compaction import compacted
from support.rig import MIB, ROOT, VRAMTRACE, Rig, ask, causes_of, explain, query

HERE = Path(__file__).parent
GOLDEN = ROOT / "tests/golden"
FRAGMENTATION = GOLDEN / "v1-fragmentation.vramtrace"
FORMATS = ["perfetto", "pprof", "torch-snapshot", "csv", "jsonl"]
SHOWN_NAMES = {"=cmd|' /C calc'!A0", "b</script>", r'a\x1b[2J\x9b,"b"\x0ac', "@x", " -1+1"}


def export(source, format_, path):
    path.parent.mkdir(exist_ok=True)
    subprocess.run([VRAMTRACE, "export", source, "--format", format_, "-o", path], check=True)
    return path


def pprof(path, *options):
    command = ["go", "tool", "pprof", "-top", "-unit=B", "-nodefraction=0", *options, path]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert result.stderr == ""
    return result.stdout


def pprof_total(path, *options):
    return int(re.search(r"of (\d+)B? total", pprof(path, *options))[1])


def shown_names(texts):
    """By their starts, since one ends in a byte that is not UTF-8."""
    return {name for name in SHOWN_NAMES if any(text.startswith(name) for text in texts)}


def awkward_job(folder, settings):
    env = {"FAKE_GPU_DEVICES": "2", "RANK": "3", "PYTORCH_CUDA_ALLOC_CONF": settings}
    rig = Rig(folder)
    (trace,) = rig.trace(rig.python, HERE / "awkward_job.py", "own.pickle", env=env).traces
    return trace, pickle.loads((folder / "own.pickle").read_bytes())


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    return awkward_job(tmp_path_factory.mktemp("awkward"), "")


@pytest.fixture(scope="module")
def inputs(awkward, stock, tmp_path_factory):
    shortened = tmp_path_factory.mktemp("shortened") / "shortened.vramtrace"
    shortened.write_bytes(compacted(stock, GOLDEN / "v1-killed.vramtrace"))
    assert explain(shortened)["processes"][0]["dropped_events"] > 0
    return {
        "awkward": awkward[0],
        "fragmentation": FRAGMENTATION,
        "shared": GOLDEN / "v2-shared-card.vramtrace",
        "shortened": shortened,
        "snapshot": ROOT / "tests/tools/import/snapshots/capacity.pickle",
    }


@pytest.fixture(scope="module")
def memory_viz():
    """PyTorch's own file, which needs nothing else of PyTorch's, made to print sizes exactly."""
    (path,) = (ROOT / ".envs/torch-2.11").glob("lib/*/site-packages/torch/cuda/_memory_viz.py")
    spec = importlib.util.spec_from_file_location("memory_viz", path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module._format_size = str
    return module


@pytest.mark.parametrize("format_", ["csv", "jsonl"])
def test_duckdb_gives_each_peak(inputs, tmp_path, format_):
    for name, source in inputs.items():
        export(source, format_, tmp_path / f"{name}.{format_}")
    signed = "sum(CASE kind WHEN 'alloc' THEN bytes WHEN 'free' THEN -bytes END)"
    for name, source in inputs.items():
        answer = explain(source)
        peak = answer["peak"]
        rows = f"FROM '{name}.{format_}' WHERE device = {peak['device']}"
        highest, summed, counted = query(
            "duckdb",
            tmp_path,
            f"SELECT max(live_bytes), max(reserved_bytes), max(driver_bytes) {rows}",
            f"SELECT {signed} {rows} AND layer = 'pool' AND event <= {peak['event']}",
            f"SELECT count(live_bytes) FROM '{name}.{format_}'",
        )
        assert highest == [[peak["live_bytes"], peak["reserved_bytes"], peak["driver_bytes"]]]
        assert summed == [[peak["live_bytes"]]]
        assert counted == [[answer["processes"][0]["events"]]]


def test_the_manuals_queries_cover_many_runs(inputs, tmp_path):
    both = tmp_path / "both"
    both.mkdir()
    for name in ("awkward", "fragmentation"):
        shutil.copy(inputs[name], both)
    runs = {"a": FRAGMENTATION, "b": inputs["snapshot"], "c": both}
    for name, source in runs.items():
        export(source, "csv", tmp_path / f"runs/{name}.csv")
    queries = re.findall(r"```sql\n(.*?)```", (ROOT / "docs/exports.md").read_text(), re.S)
    _, peaks, lines = query("duckdb", tmp_path, *queries)
    assert sorted(peaks, key=str) == sorted(
        (
            [f"runs/{name}.csv", each["rank"], device["device"], device["peak"]["live_bytes"]]
            for name, source in runs.items()
            for each in explain(source)["processes"]
            for device in each["devices"]
        ),
        key=str,
    )
    top = ask("top", FRAGMENTATION)["rows"]
    line = top[0]["user_frame"]["line"]
    held = sum(row["bytes"] for row in top if row["user_frame"]["line"] == line)
    assert lines[0] == ["runs/a.csv", "train.py", line, held]


def test_names_stay_text_in_tables(awkward, tmp_path):
    path = export(awkward[0], "csv", tmp_path / "job.csv")
    with path.open(newline="") as file:
        rows = list(csv.DictReader(file))
    cells = {cell for row in rows for cell in row.values()}
    assert all(cell.isprintable() and not cell.lstrip().startswith(tuple("=+-@")) for cell in cells)
    for column in ("file", "function"):
        assert shown_names({row[column].removeprefix("'") for row in rows}) == SHOWN_NAMES

    text = export(awkward[0], "jsonl", tmp_path / "job.jsonl").read_text()
    records = [json.loads(line) for line in text.splitlines()]
    assert shown_names({record["function"] or "" for record in records}) == SHOWN_NAMES
    for row, record in zip(rows, records, strict=True):
        as_cells = [(key, "" if value is None else str(value)) for key, value in record.items()]
        assert as_cells == [(key, cell.removeprefix("'")) for key, cell in row.items()]


def test_perfetto_gives_the_peak_of_each_process_and_gpu(inputs, tmp_path):
    for name in ("awkward", "fragmentation", "shared", "shortened"):
        shutil.copy(inputs[name], tmp_path)
    path = export(tmp_path, "perfetto", tmp_path / "job.pftrace")
    highest, marks, steps, faults = query(
        "perfetto",
        path,
        "SELECT parent.name AS process, t.name AS series, max(value) AS most FROM counter"
        " JOIN track t ON track_id = t.id JOIN track parent ON t.parent_id = parent.id"
        " GROUP BY t.id",
        "SELECT name, extract_arg(arg_set_id, 'debug.line') AS line FROM slice WHERE dur = 0",
        "SELECT slice.name FROM slice JOIN track ON track_id = track.id"
        " JOIN track parent ON track.parent_id = parent.id"
        " WHERE track.name = 'steps' AND dur > 0 AND parent.name LIKE '%on node1)'"
        f" AND parent.name LIKE '%pid {explain(FRAGMENTATION)['failure']['pid']} %'",
        "SELECT name FROM stats WHERE value > 0 AND severity != 'info'",
    )
    assert faults == []
    found = {(int(re.search(r"pid (\d+)", who)[1]), series): most for who, series, most in highest}
    for process in explain(tmp_path)["processes"]:
        for device in process["devices"]:
            for series, figure in [("live",) * 2, ("reserved",) * 2, ("from the driver", "driver")]:
                most = found[process["pid"], f"GPU {device['device']} {series}"]
                assert most == device["peak"][f"{figure}_bytes"]
    shared = explain(inputs["shared"])["failure"]
    others = found[shared["pid"], "GPU 0 other processes"]
    assert others == shared["ledger"]["other_processes_bytes"]
    assert ["Out of memory on GPU 0: fragmentation.", "train.py:24 `x = layer(x).relu_()`"] in marks
    assert any(name == "Fragmentation point" and "train.py:26" in line for name, line in marks)
    assert steps == [[f"step {number}"] for number in range(explain(FRAGMENTATION)["steps"])]


def test_pprof_gives_each_peak(inputs, tmp_path):
    for name, source in inputs.items():
        path = export(source, "pprof", tmp_path / name)
        assert pprof_total(path) == explain(source)["peak"]["live_bytes"]
    assert shown_names(re.findall(r".*%  (.*)", pprof(tmp_path / "awkward"))) == SHOWN_NAMES

    path = tmp_path / "fragmentation"
    for measure, moment in [("oom", "oom"), ("inuse", "end")]:
        total = pprof_total(path, f"-sample_index={measure}_space")
        assert total == ask("top", FRAGMENTATION, "--at", moment)["live_bytes"]
    owner = explain(FRAGMENTATION)["peak"]["owners"][0]
    line = owner["user_frame"]["line"]
    assert re.search(rf" {owner['bytes']}B .*train.py:{line}\n", pprof(path, "-lines"))
    rows = csv.DictReader(export(FRAGMENTATION, "csv", tmp_path / "csv").read_text().splitlines())
    taken = [int(row["bytes"]) for row in rows if (row["kind"], row["layer"]) == ("alloc", "pool")]
    assert pprof_total(path, "-sample_index=alloc_space") == sum(taken)


def peak_in_memory_viz(memory_viz, snapshot, device):
    """By the account that it prints of a history."""
    account = memory_viz.trace({**snapshot, "device_traces": [snapshot["device_traces"][device]]})
    live = peak = 0
    for taken, freed in re.findall(r"(?m)^\w+ = \w+\[\d+:(\d+)\]$|^# free comp.* (\d+)$", account):
        live += int(taken or 0) - int(freed or 0)
        peak = max(peak, live)
    return peak


def test_memory_viz_gives_each_peak(inputs, memory_viz, tmp_path):
    for name, source in inputs.items():
        path = export(source, "torch-snapshot", tmp_path / name)
        snapshot = pickle.loads(path.read_bytes())
        devices = explain(source)["processes"][0]["devices"]
        reserved = 0
        for device in devices:
            (pool,) = (each for each in device["pools"] if each["name"] == "PyTorch")
            peak = peak_in_memory_viz(memory_viz, snapshot, device["device"])
            assert peak == (device if name != "shared" else pool)["peak"]["live_bytes"]
            reserved += pool["end"]["reserved_bytes"]
        assert f"total_reserved: {reserved}\n" in memory_viz.segsum(snapshot)
        stacks = memory_viz.memory(snapshot, format_flamegraph=str)
        assert sum(int(line.split()[-1]) for line in stacks.splitlines()) == reserved
    snapshot = pickle.loads((tmp_path / "fragmentation").read_bytes())
    assert memory_viz.trace(snapshot).count("raise OutOfMemoryError") == 1


def test_snapshot_keeps_to_what_the_viewers_unpickler_knows(awkward, tmp_path):
    known = """PROTO STOP MARK MEMOIZE BINGET LONG_BINGET EMPTY_DICT SETITEM SETITEMS EMPTY_LIST
        APPENDS TUPLE2 NEWTRUE NEWFALSE BININT BININT1 LONG1 BINUNICODE SHORT_BINUNICODE"""
    data = export(awkward[0], "torch-snapshot", tmp_path / "job.pickle").read_bytes()
    assert {code.name for code, _, _ in pickletools.genops(data)} <= set(known.split())


@pytest.mark.parametrize("settings", ["", "expandable_segments:True"])
def test_snapshot_has_pytorchs_own_segments(awkward, tmp_path, settings):
    def essentials(segments):
        keys = """device address total_size allocated_size active_size requested_size stream
            segment_type segment_pool_id is_expandable"""
        return sorted(
            (
                [segment[key] for key in keys.split()],
                [(block["address"], block["size"], block["state"]) for block in segment["blocks"]],
            )
            for segment in segments
        )

    trace, own = awkward_job(tmp_path, settings) if settings else awkward
    path = export(trace, "torch-snapshot", tmp_path / "job.pickle")
    assert essentials(pickle.loads(path.read_bytes())["segments"]) == essentials(own)
    assert explain(path)["peak"]["live_bytes"] == explain(trace)["peak"]["live_bytes"]


def test_snapshot_keeps_the_verdict(tmp_path):
    answer = explain(export(FRAGMENTATION, "torch-snapshot", tmp_path / "job.pickle"))
    assert causes_of(answer) == ["fragmentation"]
    assert answer["fragmentation_point"]["user_frame"]["line"] == 26


def test_job_without_a_pool(rig, script, tmp_path):
    (trace,) = rig.trace("python", script("allocate(3 << 20)\nfree(allocate(4 << 20))")).traces
    assert pprof_total(export(trace, "pprof", tmp_path / "job.pb.gz")) == 7 * MIB
    command = [VRAMTRACE, "export", trace, "-f", "torch-snapshot", "-o", tmp_path / "job.pickle"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 2 and "has none" in result.stderr
    assert not (tmp_path / "job.pickle").exists()


@pytest.mark.parametrize("format_", FORMATS)
def test_cut_off_trace_is_exported_with_a_warning(format_):
    data = (GOLDEN / "v1-killed.vramtrace").read_bytes()[:5000]
    command = [VRAMTRACE, "export", "-", "--format", format_]
    result = subprocess.run(command, input=data, capture_output=True, check=True)
    assert result.stdout and b"cut off" in result.stderr


def test_a_peak_among_dropped_events_is_exported(tmp_path):
    trace = GOLDEN / "v3-dropped.vramtrace"
    answer = explain(trace)
    peak, end = answer["peak"]["live_bytes"], answer["processes"][0]["devices"][0]["end"]
    assert answer["peak"]["event"] < answer["processes"][0]["dropped_events"]
    export(trace, "csv", tmp_path / "long.csv")
    signed = "sum(CASE kind WHEN 'alloc' THEN bytes WHEN 'free' THEN -bytes END)"
    assert query(
        "duckdb",
        tmp_path,
        f"SELECT max(live_bytes), {signed} FROM 'long.csv' WHERE layer = 'pool'",
        "SELECT operation FROM 'long.csv' WHERE kind = 'mark'",
    ) == [[[peak, end["live_bytes"]]], [["training"]]]
    assert pprof_total(export(trace, "pprof", tmp_path / "long.pprof")) == peak
    assert query(
        "perfetto",
        export(trace, "perfetto", tmp_path / "long.perfetto"),
        "SELECT max(value) FROM counter JOIN track ON track_id = track.id WHERE name LIKE '% live'",
        "SELECT count(*) FROM slice WHERE name = 'training'",
    ) == [[[peak]], [[1]]]
