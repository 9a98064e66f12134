"""A real sshd and a real S3 server, both on loopback, and the jobs whose traces they serve."""

import contextlib
import os
import shlex
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from support.network import Relay, free_port, serving
from support.rig import ROOT, Rig

S3_SERVER = ROOT / ".envs/s3-server/bin/rclone"


@pytest.fixture(autouse=True)
def loopback_only(monkeypatch, tmp_path):
    """rclone is to know no remote but ours, and to look for no cloud."""
    for name in list(os.environ):
        if name.startswith(("RCLONE_", "AWS_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    (tmp_path / "rclone.conf").touch()
    monkeypatch.setenv("RCLONE_CONFIG", str(tmp_path / "rclone.conf"))
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")


@pytest.fixture(scope="session")
def sshd(tmp_path_factory):
    """Its port, and the folder with its keys."""
    keys = tmp_path_factory.mktemp("sshd")
    for name in ("host", "user"):
        subprocess.run(
            ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", keys / name], check=True
        )
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)
    port = free_port()
    (keys / "config").write_text(f"""
ListenAddress 127.0.0.1:{port}
HostKey {keys}/host
AuthorizedKeysFile {keys}/user.pub
AuthenticationMethods publickey
KexAlgorithms curve25519-sha256
PidFile none
StrictModes no
SetEnv HOME={keys}
""")
    (keys / ".bashrc").write_text("printf 'Welcome to the cluster'")
    with serving(["/usr/sbin/sshd", "-D", "-e", "-f", keys / "config"], port):
        yield port, keys


@pytest.fixture
def ssh(sshd, tmp_path):
    """The options of `collect` under which every host is our sshd, and `dead` a closed port."""
    port, keys = sshd
    with Relay(port) as relay:
        config = tmp_path / "ssh config"
        config.write_text(f"""
Host dead
  Port {free_port()}
Host relayed
  Port {relay.port}
Host *
  HostName 127.0.0.1
  Port {port}
  IdentityFile {keys}/user
  IdentityAgent none
  HostKeyAlias sshd
  UserKnownHostsFile {tmp_path}/known
""")
        (tmp_path / "known").write_text("sshd " + (keys / "host.pub").read_text())
        relay.options = ["--ssh", shlex.join(["ssh", "-F", str(config)])]
        yield relay


@pytest.fixture(scope="session")
def s3_server(tmp_path_factory):
    """Its port, and the folder in which each bucket is a folder."""
    if not S3_SERVER.exists():
        pytest.skip("the S3 server comes from conda-forge, which needs micromamba")
    buckets, port = tmp_path_factory.mktemp("s3"), free_port()
    command = [S3_SERVER, "serve", "s3", buckets, "--config=", f"--addr=127.0.0.1:{port}"]
    command += ["--auth-key=user,secret", "--dir-cache-time=0"]
    with serving(command, port, env={"AWS_EC2_METADATA_DISABLED": "true"}):
        yield port, buckets


@pytest.fixture
def s3(s3_server, loopback_only, tmp_path):
    """A relay to the server, which is the remote `store`. `bucket` is new, and lies in `folder`."""
    port, buckets = s3_server
    with Relay(port) as relay:
        remotes = {"store": (relay.port, "secret"), "locked": (port, "wrong")}
        (tmp_path / "rclone.conf").write_text(
            "".join(
                f"[{name}]\ntype = s3\nprovider = Other\nendpoint = http://127.0.0.1:{at}\n"
                f"access_key_id = user\nsecret_access_key = {secret}\n"
                for name, (at, secret) in remotes.items()
            )
        )
        relay.bucket = f"bucket-{relay.port}"
        relay.folder = buckets / relay.bucket
        relay.folder.mkdir()
        yield relay
        shutil.rmtree(relay.folder)


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """The bytes of two finished traces, a long one and a short one, of different processes."""
    rig = Rig(tmp_path_factory.mktemp("finished"))
    job = "from driver_client import *\nimport random, sys\n"
    job += "for _ in range(int(sys.argv[1])): free(allocate(random.randrange(1, 1 << 24)))"
    env = {"PYTHONPATH": str(ROOT / "tests/scenarios")}
    runs = [rig.preload("python", "-c", job, pairs, env=env) for pairs in (100_000, 50_000)]
    return [run.succeeded().traces[0].read_bytes() for run in runs]


@pytest.fixture
def start(rig):
    """Starts a command on the fake GPU, with pipes. Its process group ends with the test."""
    with contextlib.ExitStack() as stack:

        def kill_group(job):
            with contextlib.suppress(ProcessLookupError):
                os.killpg(job.pid, signal.SIGKILL)

        def start(*words):
            pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
            job = subprocess.Popen(
                rig.command(*words), cwd=rig.work, text=True, start_new_session=True, **pipes
            )
            stack.enter_context(job)
            stack.callback(kill_group, job)
            return job

        yield start
