"""The `vramtrace` package, and the schemas of what it reads."""

import dataclasses
import filecmp
import importlib
import json
import subprocess
import sys

import pytest

from support.rig import MIB, ROOT, VRAMTRACE, explain, query

SCHEMAS = ROOT / "docs/schemas"
HOLDERS = ROOT / "tests/golden/v3-holders.vramtrace"


@pytest.fixture
def vramtrace():
    return importlib.import_module("vramtrace")


def errors_against(name, answers, folder):
    paths = [folder / f"{number}.json" for number in range(len(answers))]
    for path, answer in zip(paths, answers, strict=True):
        path.write_text(json.dumps(answer))
    return [each for errors in query("jsonschema", SCHEMAS / name, *paths) for each in errors]


def test_the_schemas_are_those_of_the_types(tmp_path):
    subprocess.run([ROOT / "scripts/schemas", tmp_path], check=True)
    names = ["explain.json", "fit.json"]
    assert filecmp.cmpfiles(tmp_path, SCHEMAS, names, shallow=False)[0] == names


def test_answers_of_explain_follow_the_schema(rig, tmp_path):
    (tmp_path / "ranks").mkdir()
    command = [ROOT / "build/programs/synthetic_job", tmp_path / "ranks", "4", "2000", "100", ""]
    subprocess.run(command, check=True)
    leak = rig.scenario("gallery/loss_with_its_graph.py").folder
    patterns = ("golden/*.vramtrace", "tools/import/*logs/*.log", "tools/import/snapshots/*")
    inputs = [path for pattern in patterns for path in (ROOT / "tests").glob(pattern)]
    answers = [explain(path) for path in (*inputs, tmp_path / "ranks", leak)]
    assert errors_against("explain.json", answers, tmp_path) == []
    assert errors_against("explain.json", [{**answers[0], "steps": "many"}], tmp_path) != []


def test_explain_gives_the_commands_answer(vramtrace):
    result = vramtrace.explain(HOLDERS)
    assert result.causes[0].kind == "fragmentation" and result.failure.user_frame.line == 24
    assert result.fixes[0].env == explain(HOLDERS)["fixes"][0]["env"]
    assert dataclasses.asdict(result.needs) == explain(HOLDERS)["needs"]
    assert f"{result}\n" == HOLDERS.with_suffix(".txt").read_text()


def test_bad_input_raises_with_the_reason(vramtrace, tmp_path):
    with pytest.raises(vramtrace.Error, match="No such file"):
        vramtrace.explain(tmp_path / "absent")
    with pytest.raises(vramtrace.Error, match="--gpu"):
        vramtrace.fit("true", gpu="a large one")


def test_fit(vramtrace, script, tmp_path):
    job = script("import sys\nassert allocate(int(sys.argv[1]) << 30)")
    result = vramtrace.fit([sys.executable, job, "{n}"], "8G", vary={"n": range(1, 20)})
    assert (result.verdict, result.largest, result.ranges[0].next.verdict) == (
        "fits",
        {"n": 7},
        "does_not_fit",
    )
    assert vramtrace.fit("true", "8G").obstacle.kind == "no_gpu_use"

    queries = (["--vary", "n=1..20", "--gpu", "8G"], ["--vary", "n=1,2", "--gpu", "T4"])
    commands = [[VRAMTRACE, "fit", "--json", *each, sys.executable, job, "{n}"] for each in queries]
    commands += [[VRAMTRACE, "fit", "--json", "--gpu", "8G", sys.executable, job, n] for n in "9x"]
    answers = [json.loads(subprocess.run(each, capture_output=True).stdout) for each in commands]
    assert errors_against("fit.json", answers, tmp_path) == []


def test_holders_are_those_of_now(rig):
    (rig.work / "job.py").write_text(
        """import torch, vramtrace
print(vramtrace.holders())
early = torch.empty(300 << 20, dtype=torch.uint8, device="cuda")
vramtrace.holders()
del early
history = [torch.empty(20 << 20, dtype=torch.uint8, device="cuda") for _ in range(3)]
now = vramtrace.holders()
print([(group.path, group.bytes) for group in now])
print(now)
"""
    )
    before, groups, _, row = rig.trace(rig.python, "job.py").succeeded().stdout.splitlines()
    assert "has not used the GPU" in before
    assert groups == str([("history[*]", 60 * MIB)]) and "history[*]" in row


def test_holders_say_when_nothing_is_traced(vramtrace):
    assert "start it under `vramtrace run`" in repr(vramtrace.holders())
