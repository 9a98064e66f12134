"""What every command has in common: help, completion, colour, progress, pipes and files."""

import os
import re
import resource
import shlex
import shutil
import signal
import subprocess
import time

import pytest

from support.rig import ROOT, VRAMTRACE, ask
from support.terminal import Running, on_terminal

GOLDEN = ROOT / "tests/golden/v1-fragmentation.vramtrace"
LONG = ROOT / "tests/golden/v1-killed.vramtrace"
FORMATS = ["perfetto", "pprof", "torch-snapshot", "tensorboard", "csv", "jsonl"]


def run(*words, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "timeout": 60, **options}
    return subprocess.run([VRAMTRACE, *words], errors="replace", check=False, **options)


def commands():
    return re.findall(r"(?m)^  ([a-z]+)  ", run("--help").stdout)


def test_every_help_has_examples_that_use_real_options():
    assert {"run", "explain", "export", "watch", "completion"} < set(commands())
    for command in commands():
        result = run(command, "--help")
        usage, examples = re.split(r"Examples?:\n", result.stdout)
        assert result.returncode == 0 and f"vramtrace {command} " in examples
        if command not in ("run", "fit"):  # Their examples have the job's options too.
            assert set(re.findall(r" (--?[a-z-]+)", examples)) <= set(
                re.findall(r"-[a-z-]+", usage)
            )


def offered_by_bash(line):
    words = shlex.split(line) + ([""] if line.endswith(" ") else [])
    script = f"""
        source <(vramtrace completion bash)
        compopt() {{ echo "$2"; }}
        COMP_WORDS=({shlex.join(words)}) COMP_CWORD={len(words) - 1}
        _vramtrace vramtrace {shlex.quote(words[-1])}
        printf '%s\\n' "${{COMPREPLY[@]}}"
    """
    return set(subprocess.check_output(["bash", "-c", script], text=True).split())


def offered_by_fish(line):
    script = f"vramtrace completion fish | source; complete -C {shlex.quote(line)}"
    offers = subprocess.check_output(["fish", "--no-config", "-c", script], text=True)
    return {offer.split("\t")[0] for offer in offers.splitlines()}


@pytest.fixture
def shell_home(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", f"{VRAMTRACE.parent}:{os.environ['PATH']}")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "some-traces").mkdir()
    (tmp_path / "some.log").touch()


@pytest.mark.parametrize("offered", [offered_by_bash, offered_by_fish])
def test_completion_offers_all_that_the_help_names(shell_home, offered):
    assert {word for word in offered("vramtrace ") if word[0] != "-"} == set(commands())
    for command in commands():
        named = re.findall(r"(?m)^  (?:-\w,)?(--[a-z-]+)", run(command, "--help").stdout)
        assert offered(f"vramtrace {command} --") == set(named)
    assert offered("vramtrace export x --format ") == set(FORMATS)
    assert offered("vramtrace top x --at ") == {"peak", "oom", "end", "holders"}


@pytest.mark.parametrize(
    ("shell", "set_up"),
    [
        ("bash --norc", "source <(vramtrace completion bash)"),
        ("zsh -f", "autoload compinit; compinit -uD; source <(vramtrace completion zsh)"),
        ("fish --no-config", "vramtrace completion fish | source"),
    ],
)
def test_tab_completes_in_a_real_shell(shell_home, shell, set_up):
    completions = {
        "wat": "watch",
        "export x --form": "export x --format",
        "export x --format torch": "export x --format torch-snapshot",
        "top x --by=cat": "top x --by=category",
        "explain some.": "explain some.log",
        "watch som": "watch some-traces",
        "run -o out vramtr": "run -o out vramtrace",
        "run --no-cupti cat some.": "run --no-cupti cat some.log",
    }
    program, *options = shell.split()
    with Running(*options, program=program, size=(24, 200)) as typing:
        typing.type(f"{set_up}; echo ready'1'\n")
        typing.expect("ready1")
        for typed, completed in completions.items():
            # Ctrl-A and Ctrl-E go to the ends of the line, to have it printed and not run.
            typing.type(f"vramtrace {typed}\t\x01printf '<%s>\\n' '\x05'\r")
            shown = typing.expect(r"<vramtrace (.*)>\n")[1]
            assert shown.rstrip(" =/") == completed


@pytest.mark.parametrize(
    ("env", "is_coloured"),
    [({}, True), ({"NO_COLOR": ""}, True), ({"NO_COLOR": "1"}, False), ({"TERM": "dumb"}, False)],
)
def test_colour(env, is_coloured):
    status, text = on_terminal("explain", GOLDEN, env=env)
    plain = run("explain", GOLDEN).stdout
    assert status == 0 and "\x1b" not in plain
    assert text.startswith("\x1b[1;31mOut of memory") == is_coloured
    assert (re.sub(r"\x1b\[[\d;]+m", "", text) if is_coloured else text) == plain


def test_json_is_never_coloured():
    assert "\x1b" not in on_terminal("explain", "--json", GOLDEN)[1]


def test_what_was_typed_cannot_steer_the_terminal():
    for words in (
        ["explain", "a\x1b[2J"],
        ["top", GOLDEN, "a\x1b[2J"],
        ["watch", "--once", "a\x1b[2J"],
    ):
        status, text = on_terminal(*words)
        assert status == 2 and r"a\x1b[2J" in text and "\x1b" not in text


def test_progress_bar_comes_after_a_second_and_counts_all_files(tmp_path):
    for number in range(3000):
        (tmp_path / f"{number}.vramtrace").symlink_to(LONG)
    began = time.monotonic()
    with Running("explain", tmp_path, size=(24, 80)) as running:
        first = int(running.expect(r"\r\x1b\[K\x1b\[\?7l\[=* *\] (\d+)%, \d+ s")[1])
        assert time.monotonic() - began >= 1 and first < 90
        assert int(running.expect(rf"\] (?!{first}%)(\d+)%")[1]) > first


def test_progress_bar_is_erased_and_never_piped(tmp_path):
    """A pipe that nobody reads yet keeps the command waiting."""
    os.mkfifo(tmp_path / "slow")
    os.mkfifo(tmp_path / "slow too")
    words = ["export", GOLDEN, "-f", "csv", "-o"]
    with (
        Running(*words, tmp_path / "slow too") as piped,
        Running(*words, tmp_path / "slow", size=(24, 80)) as running,
    ):
        running.expect(r"(?s)(<=> *\] \d+ s.*?){3}")
        assert (tmp_path / "slow").read_text() == (tmp_path / "slow too").read_text() != ""
        assert (running.finish(), piped.finish()) == (0, 0)
    assert running.text.endswith(" s\x1b[?7h\r\x1b[K") and piped.text == ""


@pytest.mark.parametrize("size", ["24G", "24 GiB", "24gb", "24576 M", "0.0234375t"])
def test_sizes_as_people_type_them(size):
    assert ask("replay", GOLDEN, "--capacity", size)["capacity_bytes"] == 24 << 30


@pytest.mark.parametrize("disposition", [signal.SIG_DFL, signal.SIG_IGN])
@pytest.mark.parametrize(
    "words",
    [
        ["--help"],
        ["explain", GOLDEN],
        ["top", GOLDEN],
        ["replay", GOLDEN],
        ["diff", GOLDEN, GOLDEN],
        ["export", GOLDEN, "-f", "csv"],
        ["watch", GOLDEN],
        ["completion", "bash"],
    ],
    ids=lambda words: words[0],
)
def test_quiet_on_a_closed_pipe(words, disposition):
    reader, writer = os.pipe()
    os.close(reader)
    result = run(
        *words, stdout=writer, preexec_fn=lambda: signal.signal(signal.SIGPIPE, disposition)
    )
    os.close(writer)
    assert (result.returncode, result.stderr) == (-signal.SIGPIPE, "")


@pytest.mark.parametrize("format_", FORMATS)
def test_only_our_own_file_is_replaced(tmp_path, format_):
    def export(path, source=GOLDEN):
        return run("export", source, "-f", format_, "-o", path)

    ours = tmp_path / "ours"
    ours.touch(0o600)  # As mktemp leaves it.
    assert export(ours, ROOT / "tests/golden/v2-shared-card.vramtrace").returncode == 0
    first = ours.read_bytes()
    assert export(ours).returncode == 0 and ours.read_bytes() != first
    assert ours.stat().st_mode & 0o777 == 0o600 or format_ == "tensorboard"  # It has no source.

    (tmp_path / "notes").write_text("vramtrace is worth a try")
    (tmp_path / "link").symlink_to("notes")
    (tmp_path / "dangling").symlink_to("nowhere")
    shutil.copy(GOLDEN, tmp_path / "trace")
    shutil.copy(ROOT / "tests/tools/import/snapshots/capacity.pickle", tmp_path / "snapshot")
    before = {path: path.exists() and path.read_bytes() for path in tmp_path.iterdir()}
    for path in before.keys() - {ours}:
        result = export(path, tmp_path / "trace")
        assert result.returncode == 2 and "did not write it" in result.stderr
    assert export(ours, tmp_path / "notes").returncode == 2
    assert {path: path.exists() and path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_failed_write_leaves_nothing(tmp_path):
    def fill_disk_soon():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)

    result = run("export", GOLDEN, "-f", "csv", "-o", tmp_path / "out", preexec_fn=fill_disk_soon)
    assert result.returncode == 2 and "File too large" in result.stderr
    for path, message in [(tmp_path, "is a folder"), (tmp_path / "no/such", "No such file")]:
        result = run("export", GOLDEN, "-f", "csv", "-o", path)
        assert result.returncode == 2 and message in result.stderr
    assert list(tmp_path.iterdir()) == []


def test_an_interrupted_export_leaves_nothing(tmp_path):
    with Running("export", "-", "-f", "csv", "-o", tmp_path / "out", size=(24, 80)) as running:
        time.sleep(1.2)  # It waits for its input, and draws no bar over what may be typed.
        assert len(list(tmp_path.iterdir())) == 1
        running.type("\x03")
        assert running.finish() == -signal.SIGINT and "\x1b" not in running.text
    assert list(tmp_path.iterdir()) == []


def test_binary_is_kept_off_the_terminal():
    status, text = on_terminal("export", GOLDEN, "-f", "perfetto")
    assert status == 2 and "name a file with -o" in text
