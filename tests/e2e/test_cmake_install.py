"""What `cmake --install` gives. scripts/check-install tries the wheel and a git URL."""

import re
import subprocess
from pathlib import Path

import pytest

from support.rig import BUILD, RECORDER, ROOT, causes_of


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    first = tmp_path_factory.mktemp("install") / "first"
    subprocess.run(["cmake", "--install", BUILD, "--prefix", first], check=True)
    return first.rename(first.with_name("moved here"))


def test_only_the_command_and_the_recorder_are_installed(prefix):
    files = {str(path.relative_to(prefix)) for path in prefix.rglob("*") if path.is_file()}
    assert files == {"bin/vramtrace", "lib/libvramtrace.so"}


def test_command_finds_its_own_recorder_through_a_link(prefix, rig, script):
    link, folder = rig.work / "vramtrace", rig.new_folder()
    link.symlink_to(prefix / "bin/vramtrace")
    job = script("import os\nallocate(1 << 50)\nprint(os.environ['LD_PRELOAD'].split(':')[0])")
    run = rig.run(link, "run", "-o", folder, "python", job, folder=folder).succeeded()
    preloaded = Path(run.stdout.strip())  # A copy, since the prefix has a space.
    assert preloaded != RECORDER
    assert preloaded.read_bytes() == (prefix / "lib/libvramtrace.so").read_bytes()
    assert causes_of(run.explain()) == ["oversized_request"]


def test_command_needs_only_glibc_and_no_cuda(prefix):
    command = prefix / "bin/vramtrace"
    dynamic = subprocess.check_output(["readelf", "-d", command], text=True)
    needed = set(re.findall(r"NEEDED.*\[(.*?)\.so", dynamic))
    assert "libc" in needed <= {"libc", "libm", "libdl", "libpthread", "ld-linux-x86-64"}
    trace = ROOT / "tests/golden/v1-fragmentation.vramtrace"
    assert "fragmentation" in subprocess.check_output(
        [command, "explain", trace], env={}, text=True
    )
