"""`pytest --vramtrace`: each test's peak of GPU memory, and limits on it."""

import itertools
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Generator
from pathlib import Path

import pytest

from ._command import executable, output_of
from ._marks import mark, own_trace

MARKER = "limit_gpu_memory"
PEAK = "gpu_peak_bytes"
# Set for the pytest that runs the tests, to the folder that takes its JUnit file.
_INNER = "VRAMTRACE_PYTEST"


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("vramtrace")
    group.addoption(
        "--vramtrace",
        action="store_true",
        help=f"list each test's peak of GPU memory, and enforce {MARKER}",
    )
    group.addoption(
        "--vramtrace-gpu",
        metavar="CARD",
        help="the same on a simulated GPU, such as H100 or 24G; what the tests write is discarded",
    )


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """The recorder has to be in a process from its start, so pytest is started again."""
    options = early_config.known_args_namespace
    if _INNER in os.environ or not (options.vramtrace or options.vramtrace_gpu):
        return
    if capture := early_config.pluginmanager.getplugin("capturemanager"):
        capture.suspend_global_capture(in_=True)
    traces = early_config.rootpath / ".pytest_cache/vramtrace"
    shutil.rmtree(traces, ignore_errors=True)
    with tempfile.TemporaryDirectory() as kept:
        words = ["run"]
        if options.vramtrace_gpu:
            words = ["fit", "--passthrough", "--gpu", options.vramtrace_gpu, "--allow-write", kept]
        command = [executable(), *words, "-o", str(traces), "--", sys.executable]
        # Ctrl-C reaches the tests too, and they decide.
        signal.signal(signal.SIGINT, lambda *_: None)
        with subprocess.Popen(
            [*command, *sys.orig_argv[1:]], env={**os.environ, _INNER: kept}
        ) as job:
            signal.signal(signal.SIGTERM, lambda *_: job.terminate())
        if (junit := Path(kept, "junit.xml")).exists():
            target = Path(os.path.expandvars(options.xmlpath)).expanduser()
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(junit, target)
    sys.exit(job.returncode if job.returncode >= 0 else 128 - job.returncode)


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", f"{MARKER}(size): under --vramtrace, fail if the test's GPU peak is higher"
    )
    if _INNER not in os.environ or not (config.option.vramtrace or config.option.vramtrace_gpu):
        return
    if config.option.vramtrace_gpu and getattr(config.option, "xmlpath", None):
        config.option.xmlpath = os.path.join(os.environ[_INNER], "junit.xml")
    config.pluginmanager.register(_Peaks())


def _limit_of(item: pytest.Item) -> list[str]:
    """As options of `vramtrace top`."""
    marker = item.get_closest_marker(MARKER)
    if marker is None:
        return []
    sizes = [*marker.args, *marker.kwargs.values()]
    if len(sizes) != 1:
        pytest.fail(f'{MARKER} takes one size, such as "2 GiB"', pytrace=False)
    return [f"--budget={sizes[0]}"]


class _Peaks:
    def __init__(self) -> None:
        self.numbers = itertools.count()
        self.peaks: dict[str, int] = {}

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        limit = _limit_of(item)
        # A trace that begins within the test may lack the mark, but then all of it is the test's.
        phase = f"{item.name[:60]} {next(self.numbers)}"
        since = [f"--since={phase}"] if own_trace() else []
        try:
            with mark(phase):
                yield
        finally:
            words = ["top", str(trace), *since] if (trace := own_trace()) else []
            answer = json.loads(output_of(*words, "--json")) if words else {"live_bytes": 0}
            item.user_properties.append((PEAK, answer["live_bytes"]))
        if words and limit:
            done = subprocess.run([executable(), *words, *limit], capture_output=True, text=True)
            if done.returncode != 0:
                pytest.fail(done.stderr.removeprefix("vramtrace: ") + done.stdout, pytrace=False)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        """Under xdist, the figures come from other processes."""
        peak = dict(report.user_properties).get(PEAK)
        if isinstance(peak, int):
            self.peaks[report.nodeid] = peak

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        terminalreporter.section("peak GPU memory")
        used = sorted((each for each in self.peaks.items() if each[1]), key=lambda each: -each[1])
        for test, peak in used:
            terminalreporter.line(f"{peak / (1 << 20):12,.1f} MiB  {test}")
        if idle := len(self.peaks) - len(used):
            terminalreporter.line(f"{idle} of {len(self.peaks)} tests allocated nothing on a GPU.")
