"""Assertions on answers, which the checks share."""

import json
import re
from collections.abc import Callable
from pathlib import Path

from support.rig import MIB, SCENARIOS, Json, Rig, Run

# Takes a Rig, raises if vramtrace is wrong, and returns a few words on what it saw.
Check = Callable[[Rig], str]

# A card's bytes are all in one of these.
PARTS = ["free", "other_processes", "unattributed", "outside_pools", "live", "rounding", "cached"]
HELPERS = ("probe.py", "pools.py")


def facts_of(run: Run) -> Json:
    assert run.stdout, run.stderr
    return json.loads(run.stdout.splitlines()[-1])


def assert_names_line(site: Json, ending: str, script: Path = SCENARIOS / "causes.py") -> None:
    """The site's line, or the caller of its helper, is the script's one line that ends so."""
    lines = script.read_text().splitlines()
    (number,) = [n for n, text in enumerate(lines, 1) if text.endswith(ending)]
    frame = site["user_frame"]
    if frame["file"].endswith(HELPERS):
        outer = site["stack"][site["stack"].index(frame) :]
        frame = next(each for each in outer if not each["file"].endswith(HELPERS))
    assert (frame["file"], frame["line"]) == (str(script), number), frame
    # A trace has no comments, and "..." for most literals.
    code = lines[number - 1].split("  #")[0].strip()
    assert re.fullmatch(".*".join(map(re.escape, frame["source"].split("..."))), code), frame


def assert_adds_up(rig: Rig, ledger: Json, slack: int = 0) -> None:
    """The remainder is never below zero, so the sum also fails where it ought to be."""
    assert sum(ledger[f"{part}_bytes"] for part in PARTS) == ledger["total_bytes"], ledger
    assert ledger["unattributed_bytes"] <= (slack if rig.fake_gpu else 1536 * MIB), ledger
