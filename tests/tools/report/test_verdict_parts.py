"""The parts of the report that follow from the verdict."""

import bisect
import dataclasses
import pickle
import subprocess
import sys

import pytest

from support.rig import BUILD, ROOT, VRAMTRACE, ask, causes_of, explain

GIB = 1 << 30
FRAGMENTED = ROOT / "tests/golden/v3-holders.vramtrace"


def sections_of(report):
    return report.page.locator("main > section:visible h2").all_inner_texts()


def sizes_in(report, selector):
    return [size for _, size in report._figures(selector)]


def kinds_at(report, event):
    """The thickness of each band of the timeline there, in GiB."""
    traces = report.page.locator("#timeline-chart").evaluate(
        "chart => chart.data.filter(each => each.fill).map(({name, x, y}) => ({name, x, y}))"
    )
    edges = [trace["y"][bisect.bisect(trace["x"], event) - 1] for trace in traces]
    return {
        trace["name"]: top - bottom
        for trace, top, bottom in zip(traces, edges, [0, *edges], strict=False)
    }


def test_a_job_that_is_too_large(rig, open_report):
    rig = dataclasses.replace(rig, fake_gpu="12G")
    run = rig.trace(rig.python, ROOT / "examples/llama.py", 16)
    answer, report = run.explain(), open_report(run.folder)
    assert causes_of(answer)[0] == "capacity"
    bands = kinds_at(report, answer["failure"]["event"])
    for kind in ("parameters", "activations"):
        size = answer["failure"]["categories"][f"{kind}_bytes"]
        assert bands[kind] * GIB == pytest.approx(size, rel=0.01)

    chart = report.page.locator("#timeline-chart")
    need = chart.evaluate("chart => chart.data.find(each => each.name?.startsWith('projected')).y")
    assert need[-1] * GIB == pytest.approx(answer["needs"]["likely_bytes"])
    assert report.x_range("#timeline-chart")[1] > 1.1 * answer["failure"]["event"]

    assert sections_of(report) == [
        "Holders",
        "Modules",
        "What is live",
        "Flame graph",
        "Address map",
    ]
    rows = ask("top", run.folder, "--at", "oom", "--by", "module")["rows"]
    in_layers = sum(row["bytes"] for row in rows if row["name"].startswith("model.model.layers.*"))
    assert in_layers in sizes_in(report, "#module-tree")


def test_a_leak(rig, open_report):
    rig = dataclasses.replace(rig, fake_gpu="2G")
    run = rig.scenario("gallery/loss_with_its_graph.py")
    answer, report = run.explain(), open_report(run.folder)
    assert causes_of(answer)[0] == "leak"
    assert sizes_in(report, "#holder-rows") == [group["bytes"] for group in answer["held_by"]]
    assert answer["held_by"][0]["path"] in report.text("#holder-rows")
    assert "projected need" not in report.text("#timeline-chart")
    assert "--json" in subprocess.check_output([VRAMTRACE, "explain", run.folder], text=True)
    assert "--json" not in report.page.locator("header").text_content()


def test_the_address_map_leads_for_fragmentation(open_report):
    assert sections_of(open_report(FRAGMENTED))[0] == "Address map"


def test_a_snapshots_starting_state_is_not_drawn_as_growth(open_report, tmp_path):
    snapshot = pickle.loads((ROOT / "tests/tools/import/snapshots/capacity.pickle").read_bytes())
    del snapshot["device_traces"][0][:-8]
    (tmp_path / "late.pickle").write_bytes(pickle.dumps(snapshot))
    live = open_report(tmp_path / "late.pickle").series("#timeline-chart", "live")["y"]
    assert min(live) > max(live) / 4


def test_the_chart_of_a_search(script, open_report, tmp_path):
    job = script("import sys\nassert allocate(int(sys.argv[1]) << 30)")
    page = tmp_path / "fit.html"
    answer = ask("fit", "--gpu=8G", "--vary=n=1..20", "--report", page, sys.executable, job, "{n}")
    report = open_report(page)
    assert "n=7" in report.text("h1")
    drawn = report.series("#sweep-chart", "")
    needs = {int(run["values"]["n"]): run["needs_bytes"] / GIB for run in answer["runs"]}
    assert dict(zip(drawn["x"], drawn["y"], strict=True)) == needs and len(needs) > 2
    assert report.page.locator("#sweep-chart").evaluate("chart => chart.layout.shapes[0].y0") == 8


def test_a_notebook_shows_the_report(browser, tmp_path):
    show = f"import vramtrace; print(vramtrace.explain({str(FRAGMENTED)!r})._repr_html_())"
    env = {"PYTHONPATH": str(ROOT / "python"), "PATH": str(BUILD / "bin")}
    page = browser.new_page(offline=True)
    page.set_content(subprocess.check_output([sys.executable, "-c", show], env=env, text=True))
    frame = page.frame_locator("iframe")
    frame.locator("body[aria-busy=false]").wait_for(timeout=60_000)
    assert causes_of(explain(FRAGMENTED))[0] in frame.locator("h1").inner_text()
    page.close()
