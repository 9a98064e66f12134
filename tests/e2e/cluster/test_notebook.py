"""A real Jupyter kernel, whose front end lives on after it fails."""

import subprocess
import threading

from support.rig import SCENARIOS, VRAMTRACE, Rig, causes_of, explain, python_of

BLOCK = """import torch
def block(mebibytes):
    return torch.empty(mebibytes << 20, dtype=torch.uint8, device="cuda")"""


def announcement_of(tmp_path, *cells):
    """What `run` says while the front end is still up."""
    rig = Rig(tmp_path, python_of("launchers"), "1G")
    notebook = [rig.python, SCENARIOS / "notebook.py", *cells]
    command = rig.command(VRAMTRACE, "run", "-o", "traces", *notebook)
    patience = threading.Timer(120, (tmp_path / "done").touch)
    patience.start()
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as run:
        said = ""
        while "For more" not in said and (line := run.stderr.readline()):
            said += line
        assert not (tmp_path / "done").exists(), said
        patience.cancel()
        (tmp_path / "done").touch()
        run.communicate()
    assert run.returncode == 0
    return said


def test_failure_is_announced_and_names_its_cell(tmp_path):
    said = announcement_of(tmp_path, BLOCK, "kept = block(300)", "%time 1\nmore = block(800)")
    assert "is still running" in said and "Out of memory on GPU 0: capacity." in said
    assert "Cell In[1]:3 `return torch.empty(" in said
    failure = explain(tmp_path / "traces")["failure"]
    caller = failure["stack"][1]
    assert (caller["file"], caller["line"], caller["source"]) == (
        "Cell In[3]",
        2,
        "more = block(800)",
    )
    assert failure["outcome"] == "survived"


def test_failure_stays_survived_when_the_kernel_is_killed_for_being_slow_to_exit(tmp_path):
    slow_exit = "import atexit, time; atexit.register(time.sleep, 600)"
    announcement_of(tmp_path, BLOCK, slow_exit, "block(2000)")
    answer = explain(tmp_path / "traces")
    assert answer["processes"][0]["signal"] is not None
    assert answer["failure"]["outcome"] == "survived"


def test_kernel_that_dies_with_room_on_the_gpu(tmp_path):
    said = announcement_of(
        tmp_path, BLOCK, "kept = block(300)", "import ctypes; ctypes.string_at(0)"
    )
    assert "was killed by signal 11" in said
    assert "GPU memory was not the cause" in said and "at most 300 MiB of the GPU's 1 GiB" in said
    assert causes_of(explain(tmp_path / "traces")) == ["no_gpu_oom"]
