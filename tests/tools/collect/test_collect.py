"""`vramtrace collect`, from a real sshd and a real S3 server."""

import os
import stat
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

from support.network import wait_until
from support.rig import PROGRAMS, RECORDER, VRAMTRACE, explain
from support.terminal import on_terminal

ODD = '-it\'s a "b" $(touch hit) `touch hit`; * [x]'
NAME = "a.vramtrace"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def node(tmp_path):
    (tmp_path / "node").mkdir()
    return tmp_path / "node"


@pytest.fixture
def collect(ssh, out, tmp_path):
    def collect(*sources, status=0, options=()):
        command = [VRAMTRACE, "collect", "-o", out, *ssh.options, *options, "--", *sources]
        result = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, timeout=60)
        assert result.returncode == status, result.stderr
        return result

    return collect


@pytest.fixture(params=["ssh", "s3"])
def far(request, node):
    """A `folder` that `source` reaches over a `link` that can break."""
    link = request.getfixturevalue(request.param)
    if request.param == "ssh":
        return SimpleNamespace(folder=node, source=f"relayed:{node}", link=link)
    return SimpleNamespace(folder=link.folder, source=f"rclone:store:{link.bucket}", link=link)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def replace(path, data):
    path.with_suffix(".new").write_bytes(data)
    path.with_suffix(".new").rename(path)


def process_in(folder):
    (process,) = explain(folder)["processes"]
    return process["coverage"], process["events"]


def test_odd_names_arrive_whole_and_private_and_only_once(collect, far, finished, out, sshd):
    wanted = {f"{ODD}.vramtrace": finished[0], NAME: finished[1]}
    (far.folder / ODD).mkdir()
    for name, data in {**wanted, "notes.txt": b"no trace"}.items():
        (far.folder / ODD / name).write_bytes(data)
    assert "Fetched 2 traces" in collect(f"{far.source}/{ODD}").stdout
    assert contents(out) == wanted
    assert {stat.S_IMODE(path.stat().st_mode) for path in [out, *out.rglob("*")]} == {0o600, 0o700}
    assert not list(out.parent.rglob("hit")) and not (sshd[1] / "hit").exists()

    far.link.mend()
    assert "1 already there" in collect(f"{far.source}/{ODD}/{ODD}.vramtrace").stdout
    assert far.link.carried < len(finished[0]) / 10


def test_cut_transfer_goes_on(collect, far, finished, out):
    (far.folder / NAME).write_bytes(finished[0])
    far.link.cut_after(len(finished[0]) * 3 // 4)
    assert "The same command goes on" in collect(far.source, status=2).stdout
    assert not contents(out)
    # What was still in a socket's buffer is lost with the link.
    kept = (out / ".collect" / NAME / "partial").stat().st_size
    far.link.mend()
    assert "resumed after" in collect(far.source).stderr
    assert contents(out) == {NAME: finished[0]}
    assert far.link.carried < len(finished[0]) - kept + 50_000 < len(finished[0])


def test_file_replaced_after_a_cut_is_not_spliced(collect, far, finished, out):
    (far.folder / NAME).write_bytes(finished[0])
    far.link.cut_after(len(finished[1]) // 2)
    collect(far.source, status=2)
    assert (out / ".collect" / NAME / "partial").stat().st_size > 50_000
    # It differs only far before the cut, so nothing but its identity can tell.
    other = finished[0][:1000] + b"other" + finished[0][1005:]
    replace(far.folder / NAME, other)
    os.utime(far.folder / NAME, (0, 1e9))
    far.link.mend()
    collect(far.source)
    assert contents(out) == {NAME: other}


def test_file_rewritten_in_place_after_a_cut_is_not_spliced(collect, ssh, node, finished, out):
    (node / NAME).write_bytes(finished[0])
    ssh.cut_after(len(finished[1]) // 2)
    collect(f"relayed:{node}", status=2)
    (node / NAME).write_bytes(finished[1])
    assert "resumed" not in collect(f"node:{node}").stderr
    assert contents(out) == {NAME: finished[1]}


def test_file_replaced_during_the_transfer_is_one_or_the_other(collect, far, finished, out):
    (far.folder / NAME).write_bytes(finished[0])
    far.link.once_after(100_000, lambda: replace(far.folder / NAME, finished[1]))
    collect(far.source)
    assert (far.folder / NAME).read_bytes() == finished[1] and contents(out)[NAME] in finished


def test_trace_rewritten_shorter_replaces_our_copy(collect, far, finished, out, stock):
    (far.folder / NAME).write_bytes(finished[0])
    collect(far.source)
    trace = stock.pb.Trace.FromString(finished[0])
    kept = max(index for index, chunk in enumerate(trace.chunks) if chunk.checkpoint)
    definitions = stock.pb.Trace()
    for chunk in trace.chunks[:kept]:
        if not chunk.checkpoint:
            definitions.chunks.add(definitions=chunk.definitions, rows=chunk.rows)
    body = definitions.SerializeToString()
    body += stock.pb.Trace(chunks=trace.chunks[kept:]).SerializeToString()
    commit = (42 + len(body) << 24).to_bytes(8, "little")
    replace(far.folder / NAME, finished[0][:16] + commit + finished[0][24:42] + body)
    assert "resumed" not in collect(far.source).stderr
    assert contents(out) == contents(far.folder) and explain(out)["processes"][0]["dropped_events"]


def test_relative_paths_start_at_home(collect, ssh, node, finished, out):
    # sshd would start in the real home folder.
    ssh.options[1] = "sh -c 'cd node && exec sh'"
    (node / "-d").mkdir()
    (node / "-d" / NAME).write_bytes(finished[1])
    assert "2 already there" in collect("n:-d", "n:~/-d", f"me@[::1]:-d/{NAME}").stdout
    assert contents(out) == {NAME: finished[1]}


def test_dead_and_silent_hosts_do_not_stop_the_rest(collect, ssh, node, finished, out):
    (node / NAME).write_bytes(finished[0])
    (node / "empty.vramtrace").touch()
    (node / "none").mkdir()
    ssh.stall_after(0)
    sources = [f"{host}:{node}" for host in ("dead", "relayed", "node")]
    sources += [f"node:{node}/none", f"node:{node}/absent", "rclone:unknown:x"]
    errors = collect(*sources, status=1, options=["--timeout", "3"]).stderr
    said = dict(
        line.split(": ", 2)[1:] for line in errors.splitlines() if "vramtrace: " in line[:11]
    )
    assert "Connection refused" in said[f"dead:{node}"]
    assert said[f"relayed:{node}"] == "no answer for 3 s"
    assert "not a trace" in said[f"node:{node}/empty.vramtrace"]
    assert "no .vramtrace file" in said[f"node:{node}/none"]
    assert "No such file" in said[f"node:{node}/absent"]
    assert "config file" in said["rclone:unknown:x"]
    assert contents(out) == {NAME: finished[0]}


def test_hosts_are_fetched_at_once(collect, ssh, node, finished, out):
    for name, data in zip("ab", finished, strict=True):
        (node / f"{name}.vramtrace").write_bytes(data)
    ssh.once_after(0, lambda: wait_until((out / "b.vramtrace").exists))
    collect(f"relayed:{node}/a.vramtrace", f"node:{node}/b.vramtrace", options=["--timeout", "10"])
    assert len(contents(out)) == 2


@pytest.mark.parametrize("host", ["-oProxyCommand=touch hit", "a b", "it's", '"$(touch hit)"'])
def test_host_names_reach_ssh_as_one_word(collect, ssh, node, finished, tmp_path, host):
    """OpenSSH may refuse such a name itself, so this goes by what it is given."""
    (node / NAME).write_bytes(finished[1])
    ssh.options[1] = f"""sh -c 'printf "%s\\n" "$@" >words; exec "$@"' - {ssh.options[1]}"""
    command = [VRAMTRACE, "collect", *ssh.options, "--", f"{host}:{node}"]
    result = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert (tmp_path / "words").read_text().splitlines()[-3:] == ["--", host, "sh"]
    assert result.returncode == 0 or "hostname contains invalid characters" in result.stderr
    assert not (tmp_path / "hit").exists()


@pytest.mark.parametrize("source", ["folder", "./a:b", ":x", "slurm:12", "rclone:s3", "s3://b/x"])
def test_bad_source_is_refused(collect, out, source):
    assert "expected HOST:PATH" in collect(source, status=2).stderr and not out.exists()


def test_files_of_others_are_left_alone(collect, node, finished, out):
    for name in ("mine", "edited", "taken"):
        (node / f"{name}.vramtrace").write_bytes(finished[0])
    out.mkdir()
    (out / "mine.vramtrace").write_text("mine")
    collect(f"node:{node}", status=1)
    (out / "edited.vramtrace").write_text("edited")
    replace(node / "taken.vramtrace", finished[1])
    before = contents(out)
    errors = collect(f"node:{node}", status=2).stderr
    assert errors.count("is not as collect wrote it") == 2 and "another process's trace" in errors
    assert contents(out) == before and before["mine.vramtrace"] == b"mine"


def test_cut_off_original_reads_as_cut_off(collect, node, finished, out):
    (node / NAME).write_bytes(finished[0][:200_000])
    collect(f"node:{node}")
    assert contents(out) == contents(node) and process_in(out)[0] == "cut_off"


@pytest.mark.parametrize("network_folder", [False, True])
def test_running_job_has_every_event_so_far(collect, start, script, node, out, network_folder):
    preload = f"{RECORDER}:{PROGRAMS}/libnetwork_folder.so" if network_folder else RECORDER
    variables = [f"LD_PRELOAD={preload}", f"VRAMTRACE_OUTPUT={node}", "FAKE_GPU_NVML=broken"]
    body = "while pairs := int(input()):\n churn(pairs)\n print(flush=True)"
    job = start("env", *variables, "python", script(body))
    events = 0
    for pairs in (20_000, 3):
        print(pairs, file=job.stdin, flush=True)
        job.stdout.readline()
        events += 2 * pairs
        assert "not finished" in collect(f"node:{node}").stderr
        # Under another name, the tail that is on this very machine cannot help.
        (copy,) = out.glob("*.vramtrace")
        (out.parent / NAME).write_bytes(copy.read_bytes())
        assert process_in(out.parent / NAME) == ("unfinished", events)

    job.communicate("0\n")
    assert "resumed after" in collect(f"node:{node}").stderr
    assert contents(out) == contents(node)

    copy.with_name("early").write_bytes((out.parent / NAME).read_bytes())
    copy.with_name("early").rename(node / copy.name)
    assert "1 already there" in collect(f"node:{node}").stdout
    assert process_in(out) == ("finished", events)


def test_job_that_writes_at_full_speed(collect, start, node, out, tmp_path):
    counter = tmp_path / "counter"
    counter.write_bytes(bytes(8))

    def calls():
        return int.from_bytes(counter.read_bytes(), "little")

    variables = [f"LD_PRELOAD={RECORDER}", f"VRAMTRACE_OUTPUT={node}"]
    start("env", *variables, PROGRAMS / "churn", counter, 1)
    wait_until(calls)
    for _ in range(3):
        at_least = calls()
        collect(f"node:{node}")
        coverage, events = process_in(out)
        assert coverage == "unfinished" and events >= at_least


def test_progress_on_a_terminal(ssh, node, finished, out):
    (node / NAME).write_bytes(finished[0])
    ssh.once_after(100_000, lambda: ssh.closing.wait(0.2))
    status, shown = on_terminal("collect", "-o", out, *ssh.options, f"relayed:{node}")
    assert status == 0 and "0 of 1 trace, " in shown and f" left of {NAME}" in shown


FORGOTTEN = "echo 'slurm_load_jobs error: Invalid job id specified' >&2; exit 1"
NO_ACCOUNTS = "echo 'Slurm accounting storage is disabled' >&2; exit 1"


@pytest.fixture
def slurm(tmp_path, monkeypatch):
    """Stand-ins for Slurm's commands, which know the job 41."""
    folder = tmp_path / "slurm"
    folder.mkdir()
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")

    def install(**commands):
        for name in commands:
            commands[name] = f'case " $* " in *" --jobs=41 "*) {commands[name]};; esac'
        commands["scontrol"] = r"""[ "$1 $2" = 'show hostnames' ] &&
            echo "$3" | sed 's/gpu\[1-2\]/gpu1,gpu2/' | tr , '\n'"""
        for name, body in commands.items():
            Path(folder / name).write_text(f"#!/bin/sh\n{body}\n")
            Path(folder / name).chmod(0o755)

    return install


@pytest.mark.parametrize(
    ("squeue", "sacct"),
    [
        ("echo 'dead,gpu[1-2]'", NO_ACCOUNTS),
        (FORGOTTEN, "echo 'dead,gpu[1-2]'"),
        ("echo", "echo dead; echo 'gpu[1-2]'; echo None assigned"),
    ],
    ids=["running", "ended", "requeued"],
)
def test_nodes_of_a_slurm_job_that_share_a_folder(
    collect, slurm, node, finished, out, squeue, sacct
):
    slurm(squeue=squeue, sacct=sacct)
    (node / NAME).write_bytes(finished[0])
    result = collect(f"slurm:41:{node}", status=1)
    assert f"dead:{node}" in result.stderr and contents(out) == contents(node)
    assert "Fetched 1 trace " in result.stdout and "1 already there" in result.stdout


def test_job_that_slurm_does_not_know(collect, slurm):
    slurm(squeue=FORGOTTEN, sacct=NO_ACCOUNTS)
    assert "Invalid job id" in collect("slurm:41:/tmp", status=2).stderr
