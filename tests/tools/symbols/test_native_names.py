"""Native frames get their names from the job's files, and keep them without."""

import shutil
import subprocess

from support.rig import PROGRAMS

JOB = "ctypes.CDLL('./libmine.so').TakeWorkspace(ctypes.c_size_t(1 << 50))"


def library_frame(run):
    stack = run.explain()["failure"]["stack"]
    return [frame for frame in stack if frame.get("module", "").endswith("/libmine.so")][-1]


def test_run_keeps_the_names_in_the_trace(rig, script):
    library = shutil.copy(PROGRAMS / "libhoarder.so", rig.work / "libmine.so")
    notes = subprocess.check_output(["readelf", "-n", library], text=True)
    run = rig.trace("python", script(JOB))
    library.unlink()
    frame = library_frame(run)
    assert (frame["function"], frame["line"]) == ("TakeWorkspace", 8)
    assert frame["file"].endswith("/hoarder.cu") and f"Build ID: {frame['build_id']}\n" in notes
    assert run.explain()["processes"][0]["coverage"] == "finished"


def test_without_run_they_come_from_the_very_same_build_or_not_at_all(rig, script):
    library = shutil.copy(PROGRAMS / "libhoarder.so", rig.work / "libmine.so")
    run = rig.preload("python", script(JOB))
    assert library_frame(run)["function"] == "TakeWorkspace"
    shutil.copy(PROGRAMS / "cuda_program_static", library)
    assert library_frame(run)["function"] is None
    assert run.explain()["failure"]["user_frame"]["source"] == JOB.replace("./libmine.so", "...")
