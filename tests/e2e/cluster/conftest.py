import subprocess

import pytest

from support.rig import Rig, python_of

# Launchers listen on every interface, and leave daemons behind.
ISOLATED = ["unshare", "--net", "--uts", "--pid", "--mount-proc", "--kill-child"]
SET_UP = 'ip link set lo up && hostname localhost && "$@"'


class IsolatedRig(Rig):
    def command(self, *words):
        return [*ISOLATED, "sh", "-c", SET_UP, "sh", *super().command(*words)]


@pytest.fixture
def node(tmp_path):
    """A host with nothing but loopback, whose processes all end with its command."""
    if subprocess.run([*ISOLATED, "true"], check=False).returncode != 0:
        pytest.skip("making namespaces takes root")
    return IsolatedRig(tmp_path, python_of("launchers"), "1G")
