"""`vramtrace run` leaves a job as it would be without it."""

import os
import pty
import select
import shutil
import signal
import subprocess
import sys
import time

import pytest

from support.rig import BUILD, RECORDER, VRAMTRACE

# Prints each signal that arrives, until its input ends.
LISTENER = """
import os, signal, sys
for number in (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1):
    signal.signal(number, lambda number, _: os.write(1, b"got %d\\n" % number))
print("ready", os.isatty(0), os.isatty(1), flush=True)
sys.stdin.read()
"""


def run(*words, **options):
    return subprocess.run([VRAMTRACE, "run", *words], capture_output=True, check=False, **options)


def wait_until(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.mark.parametrize(
    ("command", "status"),
    [("exit 0", 0), ("exit 42", 42), ("kill -TERM $$", -15), ("kill -KILL $$", -9)],
)
def test_exit_status(command, status):
    assert run("sh", "-c", command).returncode == status


def test_command_that_cannot_start(tmp_path):
    missing = run("no-such-command")
    assert (missing.returncode, missing.stderr) == (
        127,
        b"vramtrace: no-such-command: No such file or directory\n",
    )
    assert run(tmp_path).returncode == 126
    assert run().returncode == run("--bogus", "true").returncode == 2


@pytest.mark.parametrize("separator", [[], ["--"]])
def test_arguments_input_and_output_are_untouched(separator):
    words = ["-o", "--", "--help", "explain", "", "a b", "[x,y]"]
    result = run(*separator, "sh", "-c", 'cat; printf "<%s>" "$@"', "sh", *words, input=b"\0\xff")
    assert result.stdout == b"\0\xff" + "".join(f"<{word}>" for word in words).encode()


def test_signal_state_and_descriptors_are_inherited():
    def unusual_state():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR2])

    for show in (["grep", "^Sig[BI]", "/proc/self/status"], ["ls", "/proc/self/fd"]):
        traced = run(*show, preexec_fn=unusual_state)
        assert traced.returncode == 0
        assert traced.stdout == subprocess.check_output(show, preexec_fn=unusual_state)


def test_reader_sees_the_job_close_its_output():
    command = [VRAMTRACE, "run", "sh", "-c", "exec >&-; read x"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as job:
        assert select.select([job.stdout], [], [], 20)[0] and job.stdout.read() == b""
        assert job.poll() is None


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_signal_arrives_exactly_once(send):
    with subprocess.Popen(
        [VRAMTRACE, "run", sys.executable, "-c", LISTENER],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        start_new_session=True,
    ) as job:
        job.stdout.readline()
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGUSR1, signal.SIGTERM):
            send(job.pid, number)
            assert job.stdout.readline() == b"got %d\n" % number
            time.sleep(0.2)
        assert job.communicate()[0] == b"" and job.returncode == 0


@pytest.mark.filterwarnings("ignore:.*forkpty")  # The child only calls exec.
def test_terminal_under_a_job_control_shell(tmp_path):
    (tmp_path / "job.py").write_text(LISTENER)
    pid, terminal = pty.fork()
    if pid == 0:
        os.chdir(tmp_path)
        for number in (signal.SIGINT, signal.SIGTSTP):  # Whoever runs the tests may ignore these.
            signal.signal(number, signal.SIG_DFL)
        os.execvp("bash", ["bash", "--norc", "+o", "history", "-i"])
    seen = bytearray()

    def type_and_expect(keys, text):
        def has_appeared():
            if select.select([terminal], [], [], 0)[0]:
                seen.extend(os.read(terminal, 4096))
            return text in seen

        os.write(terminal, keys)
        wait_until(has_appeared)
        time.sleep(0.3)

    try:
        type_and_expect(f"{VRAMTRACE} run {sys.executable} job.py\n".encode(), b"ready True True")
        type_and_expect(b"\x03", b"got 2")
        type_and_expect(b"\x1a", b"Stopped")
        type_and_expect(b"echo back$((1 + 1)); fg; echo status=$?\n", b"back2")
        type_and_expect(b"\x04", b"status=0")
        assert seen.count(b"got 2") == 1
    finally:
        os.close(terminal)
        os.waitpid(pid, 0)


def test_existing_preload_is_kept():
    result = run("printenv", "LD_PRELOAD", env={**os.environ, "LD_PRELOAD": "libm.so.6"})
    assert result.stdout.decode() == f"{RECORDER}:libm.so.6\n"


def test_installed_under_a_path_with_a_space(rig, script):
    for name in ("bin/vramtrace", "lib/libvramtrace.so"):
        (rig.work / "my tools" / name).parent.mkdir(parents=True)
        shutil.copy(BUILD / name, rig.work / "my tools" / name)
    command = [
        rig.work / "my tools/bin/vramtrace",
        "run",
        "-o",
        "out",
        "python",
        script("churn(1)"),
    ]
    assert len(rig.run(*command, folder=rig.work / "out").succeeded().traces) == 1


def test_without_an_oom_it_prints_two_lines(rig, script):
    job = script("allocate(3 << 20)\nprint('out')")
    result = rig.run(VRAMTRACE, "run", "python", job, folder=rig.work).succeeded()
    peak, where = result.stderr.splitlines()
    assert result.stdout == "out\n" and "3 MiB" in peak
    assert (rig.work / where.split()[-1]).is_file()


def test_earlier_runs_in_the_folder_are_not_reported(rig, script):
    folder = rig.work / "shared"
    for body, has_oom in [("allocate(1 << 50)", True), ("churn(1)", False)]:
        result = rig.run(VRAMTRACE, "run", "-o", folder, "python", script(body), folder=folder)
        assert ("Out of memory" in result.stderr) == has_oom


def test_unwritable_folder_falls_back(rig, script):
    words = [VRAMTRACE, "run", "-o", script("") / "below-a-file", "python", script("churn(1)")]
    result = rig.run(*words, folder=rig.work, env={"TMPDIR": str(rig.work)}).succeeded()
    assert "cannot write to" in result.stderr
    assert len(list(rig.work.glob("vramtrace-*/*.vramtrace"))) == 1


def test_killed_job_is_explained_and_its_trace_finished(rig, script, stock):
    result = rig.trace("python", script("import os\nchurn(2000)\nallocate(1 << 50)\nos.abort()"))
    assert result.status == -signal.SIGABRT
    assert "The failure was fatal" in result.stderr and "killed by signal 6" in result.stderr
    assert len(stock.summary(*result.traces)) == 4001
    assert stock.pb.Trace.FromString(result.traces[0].read_bytes()).version == 3


def test_trace_of_a_child_that_lives_on_is_left_alone(rig, script, stock):
    job = script("""
import os, time
if os.fork() == 0:
    os.close(1), os.close(2)
    churn(1)
    open("started", "w").close()
    while not os.path.exists("go"): time.sleep(0.01)
    churn(5000)
else:
    while not os.path.exists("started"): time.sleep(0.01)
""")
    try:
        result = rig.trace("python", job).succeeded()
    finally:
        (rig.work / "go").touch()
    assert "still running" in result.stderr
    wait_until(lambda: {p["coverage"] for p in result.explain()["processes"]} == {"finished"})
    assert sorted(len(stock.summary(trace)) for trace in result.traces) == [0, 10_002]


@pytest.mark.parametrize(
    ("program", "advice"),
    [("docker", b"container"), ("ray", b"already running"), ("train", b"already up")],
)
def test_nothing_recorded_says_why_and_what_to_do(tmp_path, program, advice):
    (tmp_path / program).symlink_to(shutil.which("true"))
    result = run(tmp_path / program, cwd=tmp_path)
    assert b"no process was recorded" in result.stderr and advice in result.stderr
    assert b"`vramtrace run` before" in result.stderr
    assert [entry.name for entry in tmp_path.iterdir()] == [program]


@pytest.mark.parametrize(
    "ending",
    [
        "import atexit; atexit.register(time.sleep, 4); raise MemoryError('out of memory')",
        "time.sleep(4); os._exit(1)",
        "free(allocate(1)); time.sleep(4)",
    ],
)
def test_a_job_that_is_slow_to_end_gets_one_verdict(rig, script, ending):
    run = rig.trace("python", script(f"import os, time\nallocate(1 << 40)\n{ending}"))
    assert run.stderr.count("Out of memory on GPU 0") == 1
    assert run.status == 0 or "is still running" not in run.stderr
