"""`vramtrace watch`, on jobs that are really running."""

import contextlib
import fcntl
import http.client
import os
import re
import signal
import socket
import subprocess
import time
from pathlib import Path

import pytest

from support.compaction import compacted
from support.rig import PROGRAMS, ROOT, VRAMTRACE
from support.terminal import Running, on_terminal

GOLDEN = ROOT / "tests/golden"
FRAME = r"(?s)\x1b\[H((?:(?!\x1b\[H).)*?{}(?:(?!\x1b\[H).)*?)\x1b\[J\x1b\[\?7h"
LEAKING_LOOP = """for _ in range(30):
    block(12)
    kept.append(torch.empty(5 << 20, device=0))
    time.sleep(0.04)
"""
OBEDIENT = """
import sys

def hold(mib, file="order.py"):
    address, size = ctypes.c_uint64(), ctypes.c_size_t(mib << 20)
    cuda.cuCtxSetCurrent(context)
    eval(compile("cuda.cuMemAlloc_v2(ctypes.byref(address), size)", file, "eval"))
    return address

for order in sys.stdin:
    exec(order)
    print("done", flush=True)
"""


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "traces"


@pytest.fixture
def start(rig, script, folder):
    """Starts a traced job. `job.do` has it run a line of Python, and `job.end` lets it exit."""
    with contextlib.ExitStack() as jobs:

        def start_job(**env):
            job = subprocess.Popen(
                rig.command(VRAMTRACE, "run", "-o", folder, "python", script(OBEDIENT)),
                env={**os.environ, **env},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
            )

            def do(order):
                print(order, file=job.stdin, flush=True)
                assert job.stdout.readline() == "done\n"

            job.do, job.end = do, job.stdin.close
            return jobs.enter_context(job)

        yield start_job


def watch(folder, **options):
    return Running("watch", folder, "--interval", "50ms", **options)


def next_frame(running, pattern):
    """The lines of the next frame that has this, without its escapes."""
    frame = running.expect(FRAME.format(pattern))[1]
    return re.sub(r"\x1b\[[?\d;]*[a-zA-Z]", "", frame).splitlines()


def once(folder):
    command = [VRAMTRACE, "watch", "--once", folder]
    return subprocess.run(command, capture_output=True, text=True, check=False, timeout=60)


def test_piped_it_waits_for_the_job_follows_it_and_ends_with_it(start, folder):
    with watch(folder) as watching:
        watching.expect("waiting for a trace")
        job = start(RANK="5")
        job.do("first = hold(100)")
        watching.expect(r"rank 5, pid \d+ on \S+, GPU 0: running, .*top: order.py:1 100 MiB\n")
        # New stacks and chunks come while the tail is half read.
        job.do("churn(40_000); hold(300, 'late.py')")
        watching.expect("top: late.py:1 300 MiB, order.py:1 100 MiB\n")
        job.do("free(first)")
        watching.expect(r"outside 300 MiB, others 0 B, free 7.71 GiB; top: late.py:1 300 MiB\n")
        job.do("hold(1 << 20)")
        watching.expect("Out of memory on GPU 0: oversized_request.\n.*order.py:1.* 1 TiB")
        job.end()
        assert watching.finish() == 0
    assert "GPU 0: exit 0," in watching.text.splitlines()[-1] and "\x1b" not in watching.text


def test_screen_shows_the_pool_and_when_a_leak_will_fill_it(start, folder):
    job = start()
    job.do("import time, torch; kept = []")
    job.do("block = lambda mib: torch.empty(mib << 18, device=0)")
    job.do("block(200); pins = [block(50), block(120), block(30)]; del pins[1]")
    with watch(folder, size=(24, 100)) as watching:
        lines = next_frame(watching, "80 MiB  live")
        assert "    120 MiB  cached: free inside the pool" in lines and "    7.8 GiB  free" in lines
        assert "Largest hole in the pool: 120 MiB" in lines

        began = time.monotonic()
        job.do(f"exec(compile({LEAKING_LOOP!r}, 'a\\x1b[2Jb.py', 'exec'))")
        step_s = (time.monotonic() - began) / 30
        frame = "\n".join(next_frame(watching, "580 MiB has accumulated"))
        assert (
            "grows by 20 MiB a step" in frame and r"600 MiB    30 blocks  a\x1b[2Jb.py:3" in frame
        )
        seconds = int(re.search(r"Out of memory in about (\d+) s", frame)[1])
        assert seconds == pytest.approx((8192 - 680) / 20 * step_s, rel=0.4)

        watching.type("\x03")
        assert watching.finish() == -signal.SIGINT
    assert "\x1b[2J" not in watching.text and watching.text.count("\x1b[?7l") > 1


def test_it_survives_a_shorter_file_taking_the_traces_place(start, folder, stock, tmp_path):
    job = start()
    job.do("hold(100); churn(80_000)")
    (trace,) = folder.glob("*.vramtrace")
    watched = tmp_path / "watched"
    watched.mkdir()
    for each in folder.iterdir():
        os.link(each, watched / each.name)
    with watch(watched) as watching, (tmp_path / "next").open("wb") as successor:
        watching.expect("running, .*order.py:1 100 MiB\n")
        watching.process.send_signal(signal.SIGSTOP)
        job.do("churn(80_000); hold(20)")
        successor.write(compacted(stock, trace))
        successor.flush()
        fcntl.lockf(successor, fcntl.LOCK_EX)  # As its writer would.
        job.do("hold(1024)")  # Only the old file has this.
        os.rename(successor.name, watched / trace.name)
        watching.process.send_signal(signal.SIGCONT)
        watching.expect("running, .*order.py:1 120 MiB\n")

        os.link(trace, tmp_path / "next")
        os.rename(tmp_path / "next", watched / trace.name)
        watching.expect("running, .*order.py:1 1.12 GiB\n")
        job.end()
        assert watching.finish() == 0


def test_a_refresh_reads_only_what_is_new(start, folder):
    def bytes_read():
        return int(Path(f"/proc/{watching.process.pid}/io").read_text().split()[1])

    job = start()
    job.do("churn(80_000)")
    with watch(folder, size=(24, 80)) as watching:
        for _ in range(10):
            next_frame(watching, "running")
        before = bytes_read()
        for _ in range(10):
            next_frame(watching, "running")
        assert bytes_read() - before < 2000 < next(folder.glob("*.vramtrace")).stat().st_size / 100


def test_it_follows_the_tail_of_a_network_folder_and_sees_a_kill(start, folder):
    job = start(LD_PRELOAD=str(PROGRAMS / "libnetwork_folder.so"))
    job.do("hold(100)")
    with watch(folder) as watching:
        watching.expect("running, .*order.py:1 100 MiB\n")
        job.do("churn(5000); hold(20)")
        pid = watching.expect(r"pid (\d+) .*running, .*order.py:1 120 MiB\n")[1]
        os.kill(int(pid), signal.SIGKILL)
        assert watching.finish() == 0
    assert re.search("GPU 0: (gone|signal 9),", watching.text.splitlines()[-1])


def test_many_ranks_fit_the_screen_with_the_failure_first(start, folder, monkeypatch):
    job = start(RANK="7")
    job.do("hold(1024)")
    (trace,) = folder.glob("*.vramtrace")
    for number in range(60):
        (folder / f"{number}.vramtrace").symlink_to(trace)
    (folder / "failed.vramtrace").symlink_to(GOLDEN / "v2-shared-card.vramtrace")
    (folder / "other.vramtrace").write_text("something else")
    monkeypatch.chdir(folder)
    with watch(".", size=(24, 80)) as watching:
        lines = next_frame(watching, "Out of memory on GPU 0: other_process")
    assert lines[0].endswith(": 61 of 62 running, 1 file unreadable") and len(lines) <= 23
    assert max(map(len, lines)) <= 80
    rows = [line for line in lines if re.match(r"(pid|rank) \d+ +0 ", line)]
    assert rows[0].endswith("OOM") and f"and {62 - len(rows)} more" in lines


def test_ranks_that_share_a_gpu_see_each_other(start, folder, tmp_path):
    card = str(tmp_path / "card")
    start(RANK="0", FAKE_GPU_STATE=card).do("hold(1024)")
    start(RANK="1", FAKE_GPU_STATE=card).do("hold(2048)")
    first, second = once(folder).stdout.splitlines()
    assert "rank 0" in first and "outside 1 GiB, others 2 GiB, free 5 GiB" in first
    assert "rank 1" in second and "outside 2 GiB, others 1 GiB, free 5 GiB" in second


def test_page_of_a_small_block_is_free_again_once_the_block_is(start, folder):
    job = start()
    # The device is sampled at a refusal, here with the small block in a page of its own.
    job.do("hold(300); small = allocate(1000); hold(1 << 20); free(small)")
    assert "outside 300 MiB, others 0 B, free 7.71 GiB" in once(folder).stdout


def test_once():
    result = once(GOLDEN / "v1-killed.vramtrace")
    assert result.returncode == 0 and "Out of memory on GPU 0: limit." in result.stdout
    status, text = on_terminal("watch", "--once", GOLDEN / "v1-killed.vramtrace")
    assert status == 0 and "Top lines:" in text and "\x1b[H" not in text


@pytest.mark.parametrize(
    ("content", "message"), [(None, "no .vramtrace file"), (b"\n\tvramtrace\x10\x63", "version 99")]
)
def test_nothing_to_show(tmp_path, content, message):
    if content:
        (tmp_path / "new.vramtrace").write_bytes(content + bytes(100))
    result = once(tmp_path)
    assert (result.returncode, result.stdout) == (2, "") and message in result.stderr


def test_it_leaves_with_its_reader_though_the_job_is_quiet(start, folder):
    start().do("hold(1)")
    assert list(folder.iterdir())
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([VRAMTRACE, "watch", folder, "--interval", "1h"], **pipes) as watching:
        first_line = watching.stdout.readline()
        watching.stdout.close()
        assert b"running" in first_line
        assert watching.wait(60) == -signal.SIGPIPE and watching.stderr.read() == b""


@contextlib.contextmanager
def node_exporter(folder):
    """Gives a function that scrapes it for our metrics, each of which has one series."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    command = ["prometheus-node-exporter", f"--web.listen-address={address}"]
    command += ["--collector.disable-defaults", "--collector.textfile"]

    def scrape():
        connection = http.client.HTTPConnection(address)
        with contextlib.suppress(ConnectionRefusedError), contextlib.closing(connection):
            connection.request("GET", "/metrics")
            text = connection.getresponse().read().decode()
            assert "\nnode_textfile_scrape_error 0\n" in text
            return {
                name: float(n) for name, n in re.findall(r"(?m)^vramtrace_(\w+).* (\S+)$", text)
            }
        return {}

    with subprocess.Popen([*command, f"--collector.textfile.directory={folder}"]) as server:
        try:
            yield scrape
        finally:
            server.kill()


def test_node_exporter_serves_the_metrics(start, folder, tmp_path):
    def wait_for(**wanted):
        deadline = time.monotonic() + 120
        while not wanted.items() <= (metrics := scrape()).items():
            assert time.monotonic() < deadline, metrics
            time.sleep(0.05)
        return metrics

    job = start(RANK="3")
    job.do("kept = hold(300)")
    path = tmp_path / "job.prom"
    command = [VRAMTRACE, "watch", folder, "--interval", "50ms", "--prometheus", path]
    with node_exporter(tmp_path) as scrape, subprocess.Popen(command, umask=0o022) as watcher:
        try:
            wait_for(running=1, live_bytes=300 << 20, total_bytes=8 << 30)
            job.do("free(kept); hold(100); allocate(9000 << 20); hold(2)")
            wait_for(live_bytes=102 << 20, peak_live_bytes=300 << 20, failed_requests=1)
        finally:
            job.end()
        assert "live_bytes" not in wait_for(running=0)
    assert watcher.returncode == 0 and path.stat().st_mode & 0o777 == 0o644
    assert 'rank="3"' in path.read_text() and ".py" not in path.read_text()
