"""A run that outgrows --max-size. tests/trace_format/retention_test.cc and
tests/tools/diagnose/dropped_events_test.cc have the random ones.
"""

import json
import subprocess

import pytest

from support.answers import assert_names_line
from support.rig import MIB, PROGRAMS, SCENARIOS, VRAMTRACE, Rig, ask, causes_of
from support.turns import WORKLOADS

JOB = SCENARIOS / "long_run.py"


def said_by(*words):
    result = subprocess.run([VRAMTRACE, *words], capture_output=True, text=True, check=False)
    return result.stdout + result.stderr


@pytest.mark.parametrize("preload", ["", PROGRAMS / "libnetwork_folder.so"], ids=["local", "nfs"])
def test_early_pin_and_peak_outlast_their_events(tmp_path, stock, preload):
    rig = Rig(tmp_path, fake_gpu="1G")
    run = rig.trace(
        "--max-size", "4 mb", rig.python, JOB, 2_000_000, env={"LD_PRELOAD": str(preload)}
    )
    facts, answer = json.loads(run.stdout), run.explain()
    (process,) = answer["processes"]
    assert facts["most_on_disk"] <= 4 * MIB and process["dropped_events"] > 1_000_000
    assert list(run.folder.iterdir()) == run.traces
    assert causes_of(answer) == ["fragmentation"]
    assert_names_line(answer["fragmentation_point"], "# blamed", JOB)
    peak = answer["peak"]
    assert peak["live_bytes"] == facts["peak"] and 200_000 < peak["event"] < 400_000
    assert ask("top", run.folder)["live_bytes"] == facts["peak"]
    fix = answer["fixes"][0]
    assert list(fix["env"].values()) == ["expandable_segments:True"]
    assert fix["evidence"].startswith("replayed")
    replayed = ask("replay", run.folder, "--alloc-conf", "expandable_segments:True")
    assert replayed["window_start"]["event"] == process["dropped_events"]
    assert "Replay covers the run from" in said_by("replay", run.folder, "--capacity", "2G")
    assert "were dropped" in said_by("top", run.folder, "--at", f"{peak['time_us'] + 1}us")
    assert process["events"] < sum(len(each.kind) for each in stock.batches(*run.traces))


LEAKS_EACH_EPOCH = """
import random, torch
sizes, best = random.Random(0), []
weight = torch.ones(10, device="cuda", requires_grad=True)
for step in range(20_000):
    print(step)
    activations = [torch.empty(sizes.randrange(1, 1 << 17), device="cuda") for _ in range(60)]
    (weight * 2).sum().backward()
    del activations
    if step % 600 == 599:
        best.append(torch.empty(400 << 20, dtype=torch.uint8, device="cuda"))
"""


def test_leak_of_each_epoch_keeps_its_step_and_its_checked_fix(rig):
    (rig.work / "job.py").write_text(LEAKS_EACH_EPOCH)
    run = rig.trace("--max-size", "4M", rig.python, "job.py")
    answer = run.explain()
    assert answer["processes"][0]["dropped_events"] > answer["processes"][0]["events"]
    assert causes_of(answer)[0] == "leak"
    assert answer["failure"]["loop_step"] == int(run.stdout.split()[-1])
    assert answer["fixes"][0]["evidence"].startswith("replayed")


@pytest.mark.parametrize("job", ["generated", "paths"])
def test_new_code_and_stacks_without_end_leave_the_recorder_small(rig, job):
    run = rig.trace(rig.python, WORKLOADS, job, 300_000).succeeded()
    assert json.loads(run.stdout)["grown_mib"] <= 32
    assert run.explain()["processes"][0]["events"] >= 600_000


@pytest.mark.parametrize(("size", "message"), [("1M", "at least 4 MiB"), ("big", "not a size")])
def test_bad_size_is_refused_before_the_job_starts(size, message):
    said = said_by("run", "--max-size", size, "echo", "started")
    assert message in said and "started" not in said
