"""The report in Chromium, against `explain --json` and `top --json`."""

import itertools
import subprocess

import pytest

from support.rig import MIB, ROOT, VRAMTRACE, ask, explain

GIB = 1 << 30
FRAGMENTATION = ROOT / "tests/golden/v1-fragmentation.vramtrace"
LAYERS = ("live", "rounding", "cached", "outside_pools", "unattributed", "other_processes", "free")


def assert_failure_is_shown(report, answer):
    failure = answer["failure"]
    known = {f"{layer}_bytes": failure["ledger"][f"{layer}_bytes"] for layer in LAYERS}
    known["requested_bytes"] = failure["requested_bytes"]
    assert report.figures("#ledger") == {name: size for name, size in known.items() if size}


def assert_peaks_are_shown(report, peak):
    shown = report.figures("#figures")
    assert shown["peak_live_bytes"] == peak["live_bytes"]
    assert shown["peak_reserved_bytes"] == peak["reserved_bytes"]


def sizes_on_map(report, name):
    """The map's unit is MiB in these tests."""
    return [round(size * MIB) for size in report.series("#map-chart", name)["x"]]


def pins_of(answer):
    return [block for line in answer["fragmentation_point"]["pins"] for block in line["blocks"]]


def test_figures_are_those_of_explain_and_top(open_report):
    report, answer = open_report(FRAGMENTATION), explain(FRAGMENTATION)
    text = subprocess.check_output([VRAMTRACE, "explain", FRAGMENTATION], text=True)
    assert report.text("h1") == text.splitlines()[0]
    assert answer["fixes"][0]["change"] in report.text(".fixes")
    assert_peaks_are_shown(report, answer["peak"])
    assert_failure_is_shown(report, answer)

    failure, point = answer["failure"], answer["fragmentation_point"]
    assert sizes_on_map(report, "refused request") == [failure["requested_bytes"]]
    assert sizes_on_map(report, "largest usable hole") == [failure["largest_hole_bytes"]]
    assert sum(sizes_on_map(report, "hole")) == failure["ledger"]["cached_bytes"]
    assert len(sizes_on_map(report, "blocking")) == len(pins_of(answer))
    for grouping in ("Category", "Library", "Line"):
        report.press_button(grouping)
        rows = ask("top", FRAGMENTATION, "--at", "oom", "--by", grouping.lower())["rows"]
        assert report.rows() == [row["bytes"] for row in rows]

    layout = report.page.locator("#timeline-chart").evaluate("chart => chart.layout.annotations")
    marks = {label["text"]: label["x"] for label in layout}
    assert sum(name.startswith("step") for name in marks) == answer["steps"]
    assert report.series("#timeline-chart", "backward")["x"]
    moments = {
        "Request still fit": point["last_fit"],
        "Fragmentation point": point,
        "Peak": answer["peak"],
    }
    for name, moment in {"Out of memory": failure, **moments}.items():
        assert marks[name] == moment["event"]
        report.press_button(name)
        assert report.text("#moment").endswith(f"event {moment['event']:,}")
    assert report.rows() == [owner["bytes"] for owner in answer["peak"]["owners"]]


def test_click_search_and_keyboard(open_report):
    report, answer = open_report(FRAGMENTATION), explain(FRAGMENTATION)
    page, point = report.page, answer["fragmentation_point"]
    pins = report.series("#map-chart", "blocking")
    place = sorted(pin["address"] for pin in pins_of(answer)).index(point["address"])
    report.click("#map-chart", pins["base"][place] + pins["x"][place] / 2, pins["y"][place])
    details = report.text("#details")
    assert report.figures("#details") == {"size": point["bytes"]}
    assert f"{answer['failure']['event'] - point['event']} events" in details
    assert hex(point["address"]) in details
    assert all(frame["source"] in details for frame in point["stack"])

    page.locator("#map-chart").press("p")
    following = sorted(pin["address"] for pin in pins_of(answer))[place + 1]
    assert hex(following) in report.text("#details")

    page.get_by_label("Search").fill("SAMPLES.append")
    assert report.rows() == [point["pins"][0]["bytes"]]
    assert "train.py:26" in report.text("#flame") and "train.py:24" not in report.text("#flame")
    page.get_by_label("Search").fill("nothing has this")
    assert report.rows() == []
    page.get_by_label("Search").fill("")
    page.get_by_label("Search").press("Tab")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    assert report.figures("#details") == {"size": report.rows()[1]}

    frame = page.locator("#flame-chart .slice", has_text="train.py:36")
    frame.hover()
    frame.click()
    assert report.text("#details h3") == "train.py:36 main"
    assert "train.py:24" not in report.text("#flame")

    light = page.locator("#map-chart").evaluate("chart => chart.layout.paper_bgcolor")
    page.emulate_media(color_scheme="dark")
    is_redrawn = "light => document.getElementById('map-chart').layout.paper_bgcolor !== light"
    page.wait_for_function(is_redrawn, arg=light)


def test_merging_and_zooming_keep_a_spike_of_one_event(open_report, synthetic_job):
    folder = synthetic_job(events=900_000, weights=4096)
    report, answer = open_report(folder), explain(folder)
    chart, events = "#timeline-chart", answer["processes"][0]["events"]
    assert f"merges {events} events" in report.text("#merged")
    assert "small blocks are merged" in report.text("#merged")
    assert sum(report.rows()) == answer["peak"]["live_bytes"] == 6 * GIB
    parts = ("live", "hole", "small blocks and holes, merged")
    on_map = sum(sum(report.series("#map-chart", part)["x"]) for part in parts)
    assert on_map * GIB == pytest.approx(answer["peak"]["reserved_bytes"])

    def spikes():
        live = report.series(chart, "live")
        return {y: x for x, y in zip(live["x"], live["y"], strict=True) if y > 5}

    assert sorted(spikes()) == [5.5, 6] and spikes()[6] == answer["peak"]["event"]
    lesser = spikes()[5.5]
    report.drag(chart, lesser - events / 20, lesser + events / 20, 10)
    start, end = report.x_range(chart)
    assert end - start == pytest.approx(events / 10, rel=0.05) and spikes() == {5.5: lesser}
    report.click(chart, lesser, 10)
    assert report.figures("#ledger")["live_bytes"] == 5.5 * GIB == sum(report.rows())

    report.page.locator(chart).press("+")
    assert report.x_range(chart) == pytest.approx([lesser + s * (end - start) / 6 for s in (-1, 1)])
    assert spikes() == {5.5: lesser}
    report.press_button("Whole run")
    assert sorted(spikes()) == [5.5, 6]
    report.press_button("Time")
    assert spikes()[6] == answer["peak"]["time_us"] / 1e6


def test_ranks_lead_to_their_detail(open_report, synthetic_job):
    folder = synthetic_job(ranks=12)
    report, answer = open_report(folder), explain(folder)
    processes = sorted(answer["processes"], key=lambda process: process["rank"])
    peaks = [process["devices"][0]["peak"] for process in processes]
    drawn = report.series("#ranks-chart", "live")["y"]
    assert [size * GIB for size in drawn] == [peak["live_bytes"] for peak in peaks]
    assert report.series("#ranks-chart", "out of memory")["x"] == [answer["failure"]["rank"]]
    assert_failure_is_shown(report, answer)

    report.click("#ranks-chart", 9, 1)
    assert report.text("#device").startswith("Rank 9,")
    assert report.text("#view-verdict h3") == "No GPU out-of-memory was recorded."
    assert_peaks_are_shown(report, peaks[9])
    assert sum(report.rows()) == peaks[9]["live_bytes"]
    assert "shares the page" in report.text("#merged")
    report.page.locator("#view-choice").press("ArrowDown")
    report.settle()
    assert report.text("#device").startswith("Rank 10,")


def test_names_stay_text(open_report, synthetic_job):
    markup = '</script><!--<img src=x onerror=alert(1)><a href="x">%{y}</a>&lt;'
    report = open_report(synthetic_job(ranks=6, name=markup.encode() + b"\x1b[31m\xff"))
    page, shown = report.page, markup + "\\x1b[31m\ufffd"
    for place in ("#brand", "#verdict", "#device", "#view-choice", "#rows", "#details"):
        assert shown in report.text(place)
    assert markup[markup.rindex("/") + 1 :] in report.text("#flame")
    report.point_at(*report.position("#ranks-chart", 0, 1))
    assert shown in page.locator("#ranks-chart .hovertext").text_content()
    assert page.locator("img, a").count() == 0


def test_a_tensorflow_dump_gives_an_address_map(open_report):
    log = ROOT / "tests/tools/import/logs/tensorflow-dump.log"
    report, answer = open_report(log), explain(log)
    assert_failure_is_shown(report, answer)
    assert sizes_on_map(report, "hole") == [hole["bytes"] for hole in answer["log"]["holes"]]
    assert sizes_on_map(report, "blocking") == [pin["bytes"] for pin in pins_of(answer)]
    assert answer["log"]["command"] in report.text("#verdict")
    assert report.page.locator("#timeline").is_hidden()


@pytest.mark.parametrize(
    ("name", "has_blocks"),
    [
        ("golden/v2-shared-card.vramtrace", True),
        ("tools/import/snapshots/capacity.pickle", True),
        ("tools/import/logs/torch-capacity.log", False),
    ],
)
def test_each_input_shows_what_it_supports(open_report, name, has_blocks):
    source = ROOT / "tests" / name
    report = open_report(source)
    assert_failure_is_shown(report, explain(source))
    assert report.page.locator("#blocks").is_visible() == has_blocks
    if has_blocks:
        report.press_button("Library")
        rows = ask("top", source, "--at", "oom", "--by", "library")["rows"]
        assert report.rows() == [row["bytes"] for row in rows]


def test_dropped_events_are_drawn_and_their_peak_can_be_opened(open_report):
    trace = ROOT / "tests/golden/v3-dropped.vramtrace"
    report, answer = open_report(trace), explain(trace)
    assert_failure_is_shown(report, answer)
    drawn = sorted({0, *report.series("#timeline-chart", "live")["x"]})
    assert max(b - a for a, b in itertools.pairwise(drawn)) < drawn[-1] / 100
    assert "training" in report.page.locator("#timeline-chart").text_content()
    report.press_button("Peak")
    assert sum(report.rows()) == answer["peak"]["live_bytes"]
