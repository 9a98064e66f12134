"""scripts/check-layers, on a tree with one include."""

import shutil
import subprocess

import pytest

from support.rig import ROOT


@pytest.mark.parametrize(
    "file, header, is_allowed",
    [
        ("tools/diagnose/a.cc", "tools/model/fix.h", True),
        ("tools/import/log/a.cc", "trace_format/read/reader.h", True),
        ("tools/render/a.cc", "tools/analysis/peaks.h", False),
        ("tools/model/a.h", "tools/diagnose/causes.h", False),
        ("preload/hooks/a.cc", "preload/pools/discovery.h", False),
        ("preload/core/a.cc", "trace_format/read/reader.h", False),
        ("simulator/a.cc", "tests/support/trace_builder.h", False),
        ("tools/new/a.cc", "tools/model/fix.h", False),
    ],
)
def test_includes_go_one_way(tmp_path, file, header, is_allowed):
    shutil.copytree(ROOT / "cmake", tmp_path / "cmake")
    for folder in ("cupti", "preload", "simulator", "tools", "trace_format"):
        (tmp_path / folder).mkdir()
    (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / file).write_text(f'#include "{header}"\n')
    run = subprocess.run([ROOT / "scripts/check-layers", tmp_path], capture_output=True, text=True)
    assert (run.returncode == 0, f"{file}:1:" in run.stdout) == (is_allowed, not is_allowed)
