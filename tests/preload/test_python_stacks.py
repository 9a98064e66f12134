"""Stacks equal Python's own, on every supported release."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from support.rig import ROOT, SCENARIOS, python_of

MINORS = range(10, 16)


@pytest.mark.parametrize("minor", MINORS)
def test_stacks_equal_pythons_own(rig, stock, minor):
    run = rig.preload(python_of(f"python3.{minor}"), SCENARIOS / "python_stacks.py").succeeded()
    recorded = {
        str(size): [
            [os.fsdecode(f.file), f.line, f.function.decode()]
            for f in frames
            if not f.native_offset
        ][1:]
        for kind, _, _, _, size, _, frames in stock.events(*run.traces)
        if kind == stock.pb.ALLOC
    }
    assert len(recorded) > 2000
    assert recorded == json.loads(run.stdout)


@pytest.mark.parametrize("minor", MINORS)
def test_layout_equals_the_headers(tmp_path, minor):
    include = ROOT / f".envs/python3.{minor}/include/python3.{minor}"
    source, program = Path(__file__).with_name("python_offsets.c"), tmp_path / "offsets"
    subprocess.run(["gcc", "-I", include, source, "-o", program], check=True)
    table = (ROOT / "preload/stacks/python_layout.h").read_text()
    (row,) = re.findall(rf"^ +{{({minor}, .*)}},$", table, re.M)
    constants = re.findall(r"constexpr int k\w+ = (\d+);", table)
    assert subprocess.check_output(program, text=True).split() == row.split(", ") + constants


@pytest.mark.parametrize("minor", MINORS)
def test_allocating_in_a_handler_is_not_going_on(rig, script, minor):
    job = script("""
import sys
allocate(1 << 50)
if sys.argv[1] == "survived":
    allocate(1)
try:
    raise MemoryError
finally:
    allocate(2)
""")
    for outcome in ["survived", "fatal"]:
        run = rig.preload(python_of(f"python3.{minor}"), job, outcome)
        assert run.explain()["failure"]["outcome"] == outcome


def test_repeated_and_recompiled_stacks_are_defined_once(rig, stock, script):
    job = script("for _ in range(500):\n    exec('churn(2)')")
    batches = list(stock.batches(*rig.preload("python", job).succeeded().traces))
    assert sum(list(batch.kind).count(stock.pb.ALLOC) for batch in batches) == 1000
    native = sum(bool(frame.native_offset) for batch in batches for frame in batch.frames)
    assert sum(len(batch.stacks) for batch in batches) == 4 + native


@pytest.mark.parametrize(
    "saved",
    [
        b"from driver_client import *\n\ncaf\xc3\xa9 = allocate(1)  # one",
        b"\xef\xbb\xbffrom driver_client import *\r\n\r\ncaf\xc3\xa9 = allocate(1)  # one\r\n",
        b"from driver_client import *\r\rcaf\xc3\xa9 = allocate(1)  # one\r",
    ],
)
def test_source_lines_however_the_file_was_saved(rig, script, saved):
    job = script("")
    job.write_bytes(saved)
    frame = rig.preload("python", job).succeeded().explain()["peak"]["owners"][0]["stack"][-1]
    assert (frame["line"], frame["source"]) == (3, "café = allocate(1)")
