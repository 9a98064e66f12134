import subprocess

import pytest

from support.rig import MIB, VRAMTRACE, Rig, ask

JOB = """import torch
{padding}
def ones(mebibytes):
    return torch.ones(mebibytes << 18, device="cuda")
weight = torch.ones(8 << 18, device="cuda", requires_grad=True)
table = torch.ones({table} << 18, device="cuda")
same = torch.ones(20 << 18, device="cuda")
{extra}
scaled = weight.exp()
scaled.sum().backward()
"""


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    def run(**parts):
        rig = Rig(tmp_path_factory.mktemp("job"))
        (rig.work / "job.py").write_text(JOB.format(**parts))
        return rig.trace(rig.python, rig.work / "job.py").folder

    return {
        "old": run(padding="", table=100, extra=""),
        "new": run(padding="\n" * 7, table=160, extra="added = ones(30)"),
        "dead": run(padding="", table=100, extra="ones(9000)"),
        "crashed": run(padding="", table=100, extra="1 / 0"),
    }


def command(*words):
    return subprocess.run([VRAMTRACE, *words], capture_output=True, text=True, check=False)


@pytest.mark.parametrize("by", ["line", "stack", "module", "category", "library"])
def test_every_grouping_adds_up_to_the_peak(runs, by):
    answer = ask("top", runs["old"], "--by", by)
    peak = ask("explain", runs["old"])["peak"]["live_bytes"]
    assert sum(row["bytes"] for row in answer["rows"]) == answer["live_bytes"] == peak
    assert command("top", runs["old"], "--by", by).stdout.startswith("GPU 0 at the peak")


def test_a_block_from_backward_names_its_node_and_forward_line(runs):
    (row,) = [row for row in ask("top", runs["old"])["rows"] if row["category"] == "gradients"]
    assert (row["operation"]["name"], row["bytes"]) == ("ExpBackward0", 8 * MIB)
    assert row["forward"]["user_frame"]["source"] == "scaled = weight.exp()"
    assert "the backward of job.py:9" in command("top", runs["old"]).stdout


def test_moments(runs):
    assert ask("top", runs["dead"], "--at", "oom")["live_bytes"] == 128 * MIB
    peak = ask("top", runs["old"])
    assert ask("top", runs["old"], "--at", "1:00:00") == ask("top", runs["old"], "--at", "end")
    assert ask("top", runs["old"], "--at", f"{peak['time_us'] - 1}us")["event"] < peak["event"]
    for at, words in [("oom", "no failure"), ("soon", "takes peak, oom")]:
        result = command("top", runs["old"], "--at", at)
        assert result.returncode == 2 and words in result.stderr


def test_diff_follows_lines_that_moved_or_were_edited(runs):
    answer = ask("diff", runs["old"], runs["new"])
    lines = [
        [line["growth_bytes"] // MIB]
        + [line[side] and line[side]["user_frame"]["line"] for side in ("before", "after")]
        for line in answer["lines"]
    ]
    assert lines[:2] == [[60, 6, 13], [30, None, 11]] and [0, 7, 14] in lines
    assert {growth for growth, *_ in lines[2:]} == {0} and answer["growth_bytes"] == 90 * MIB


@pytest.mark.parametrize(
    ("first", "second", "size", "status"),
    [
        ("old", "new", "89M", 1),
        ("old", "new", "90 MiB", 0),
        ("new", "old", "0", 0),
        ("old", "dead", "1G", 1),
        ("dead", "dead", "1G", 1),
        ("old", "crashed", "1G", 1),
        ("old", "new", "much", 2),
    ],
)
def test_fail_over(runs, first, second, size, status):
    assert command("diff", runs[first], runs[second], "--fail-over", size).returncode == status


@pytest.mark.parametrize(
    ("run", "size", "status"),
    [
        ("old", "1G", 0),
        ("old", "128M", 1),
        ("dead", "1G", 1),
        ("crashed", "1G", 1),
        ("old", "x", 2),
    ],
)
def test_budget(runs, run, size, status):
    assert command("explain", runs[run], "--budget", size).returncode == status


def test_the_budget_is_the_live_peak_to_the_byte(runs):
    peak = ask("explain", runs["old"])["peak"]["live_bytes"]
    statuses = [command("explain", runs["old"], f"--budget={peak - n}").returncode for n in (0, 1)]
    assert statuses == [0, 1]


def test_diff_of_simulations_by_kind_and_module(rig):
    (rig.work / "job.py").write_text(
        """import sys, torch
model = torch.nn.Sequential(torch.nn.Linear(1024, 4096), torch.nn.ReLU()).cuda()
while True:
    model(torch.ones(int(sys.argv[1]), 1024, device="cuda")).sum().backward()
"""
    )
    small, large = (
        rig.fit("--gpu", "8G", "--steps", 4, rig.python, "job.py", batch).succeeded().folder
        for batch in (4096, 8192)
    )
    growth = {
        by: {
            row["name"]: row["growth_bytes"]
            for row in ask("diff", small, large, "--by", by)["lines"]
        }
        for by in ("kind", "module")
    }
    assert growth["kind"]["parameters"] == 0 < growth["kind"]["activations"]
    assert growth["module"]["model.*"] >= 64 * MIB
    assert sum(growth["kind"].values()) == sum(growth["module"].values())
    assert command("diff", small, large, "--fail-over", "1G").returncode == 0
    assert command("diff", small, large, "--fail-over", "1M").returncode == 1
