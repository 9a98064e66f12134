import itertools
import json
import shutil
import site
import subprocess

import pytest

from support.rig import PROGRAMS, ROOT, VRAMTRACE

site.addsitedir(str(next(ROOT.glob(".envs/report/lib/python*/site-packages"))))

from playwright.sync_api import sync_playwright

LAPTOP = {"width": 1366, "height": 768}


class Report:
    """A report that is open in Chromium, driven by mouse and keyboard."""

    def __init__(self, page):
        self.page = page

    def settle(self):
        self.page.wait_for_selector("body[aria-busy=false]")

    def press_button(self, name):
        self.page.get_by_role("button", name=name, exact=True).click()
        self.settle()

    def text(self, selector):
        return self.page.locator(selector).inner_text()

    def figures(self, selector):
        """The sizes that are shown there, in bytes, by name."""
        return dict(self._figures(selector))

    def rows(self):
        return [size for _, size in self._figures("#rows")]

    def _figures(self, selector):
        read = "all => all.map(each => [each.dataset.figure, Number(each.dataset.bytes)])"
        return self.page.locator(f"{selector} [data-figure]:visible").evaluate_all(read)

    def series(self, chart, name):
        """What the chart was given to draw under this name."""
        read = "(chart, name) => JSON.stringify(chart.data.find(each => each.name === name))"
        return json.loads(self.page.locator(chart).evaluate(read, name))

    def x_range(self, chart):
        return self.page.locator(chart).evaluate("chart => chart.layout.xaxis.range")

    def position(self, chart, x, y):
        """Of a point of the chart, on the screen."""
        self.page.locator(chart).scroll_into_view_if_needed()
        area = self.page.locator(f"{chart} .xy .nsewdrag").first.bounding_box()
        left, right = self.x_range(chart)
        bottom, top = self.page.locator(chart).evaluate("chart => chart.layout.yaxis.range")
        return (
            area["x"] + area["width"] * (x - left) / (right - left),
            area["y"] + area["height"] * (y - top) / (bottom - top),
        )

    def point_at(self, x, y):
        """Plotly clicks what it last found under the mouse, and looks only every 50 ms."""
        self.page.mouse.move(x, y)
        self.page.wait_for_timeout(100)
        self.page.mouse.move(x, y)
        self.page.wait_for_selector(".hoverlayer .hovertext")

    def click(self, chart, x, y):
        self.point_at(*self.position(chart, x, y))
        self.page.mouse.down()
        self.page.mouse.up()
        self.settle()

    def drag(self, chart, start, end, y):
        self.page.mouse.move(*self.position(chart, start, y))
        self.page.mouse.down()
        self.page.mouse.move(*self.position(chart, end, y), steps=3)
        self.page.mouse.up()
        self.page.wait_for_timeout(300)  # Or the next click would make a double one.


@pytest.fixture(scope="session")
def browser():
    with sync_playwright() as playwright:
        chromium = shutil.which("chromium")
        assert chromium, "the report's tests need Debian's chromium"
        switches = ["--disable-background-networking", "--disable-gpu"]
        yield playwright.chromium.launch(executable_path=chromium, args=switches)


@pytest.fixture
def open_report(browser, tmp_path):
    """Fails the test if a page logs anything, throws, or asks for anything but itself."""
    context = browser.new_context(offline=True, viewport=LAPTOP)
    context.set_default_timeout(60_000)
    complaints = []
    context.on("console", lambda message: complaints.append(message.text))
    context.on("weberror", lambda error: complaints.append(error.error))
    context.on("request", lambda sent: sent.is_navigation_request() or complaints.append(sent.url))
    numbers = itertools.count()

    def open_it(source):
        path = tmp_path / f"report-{next(numbers)}.html"
        if str(source).endswith(".html"):
            path = source
        else:
            subprocess.run([VRAMTRACE, "report", source, "-o", path], check=True)
        report = Report(context.new_page())
        report.page.goto(path.as_uri())
        report.settle()
        return report

    yield open_it
    context.close()
    assert complaints == []


@pytest.fixture
def synthetic_job(tmp_path):
    def write(*, ranks=1, events=2000, weights=100, name=b""):
        folder = tmp_path / "job"
        folder.mkdir()
        counts = map(str, (ranks, events, weights))
        subprocess.run([PROGRAMS / "synthetic_job", folder, *counts, name], check=True)
        return folder

    return write
