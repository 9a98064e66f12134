"""No credential reaches a trace, or anything that is made from one or from a log."""

import stat
import subprocess

import pytest

from support.rig import ROOT, SCENARIOS, VRAMTRACE, python_of

LINES = """
import os, vramtrace
def load(*arguments, **options): allocate(1)
user = "me"
load(os.environ.get("HF_TOKEN", "sesame1"))
load("s3://bucket/model.pt", "AKIAIOSFODNN7sesame", auth=("admin", "sesame2"))
load("postgresql://" + user + ":sesame3@db/x", f"{user}:sesame4", b'sesame5')
load(["--token", "sesame6"])  # sesame7
load(\"""
sesame8\""", load(), \"""sesame9
\""")
with vramtrace.mark("load https://me:sesame10@host/model.pt"): load(user, "cuda:0")
"""


def test_source_lines_phases_arguments_and_variables(rig, stock, script):
    env = {"HF_TOKEN": "sesame11", "RANK": "3", "PYTHONPATH": str(ROOT / "python")}
    run = rig.preload("python", script(LINES), "--hf-token=sesame12", env=env).succeeded()
    text = "".join(map(str, stock.batches(*run.traces)))
    assert "sesame" not in text
    assert all(kept in text for kept in ["load(os.environ.get(", "cuda:0", "RANK", "load https:"])
    assert stat.S_IMODE(run.traces[0].stat().st_mode) == 0o600


def test_cell_magics(rig, stock):
    cells = [
        "import torch",
        '%%time\npassword = "sesame1"\nkept = torch.empty(1, device=0)',
        '%time more = torch.empty(len("sesame2"), device=0)',
        'open("done", "w")',
    ]
    run = rig.trace(python_of("launchers"), SCENARIOS / "notebook.py", *cells).succeeded()
    text = "".join(map(str, stock.batches(*run.traces)))
    assert "run_cell_magic" in text and "run_line_magic" in text and "sesame" not in text


@pytest.mark.parametrize(
    "error",
    [
        "HTTPError: 403 Client Error: Forbidden for url: https://me:sesame@host/m.pt?sig=sesame",
        "ValueError: cannot log in with 'open sesame'",
        "AuthenticationError: Incorrect API key provided: sk-sesame",
        "OutOfResources: host=db password=sesame",
        "job --token sesame RuntimeError: CUDA error: out of memory",
    ],
)
def test_lines_quoted_from_logs(error):
    frame = '  File "/a/train.py", line 9, in f\n    f()'
    log = f"Traceback (most recent call last):\n{frame}\n{error}\n"
    for flags in ([], ["--json"]):
        answer = subprocess.check_output([VRAMTRACE, "explain", "-", *flags], input=log, text=True)
        assert "sesame" not in answer
    assert '"quote": "' in answer


@pytest.mark.parametrize("words", [["report"], ["export", "--format", "csv"]])
def test_reports_and_exports_are_as_private_as_traces(tmp_path, words):
    output = tmp_path / "output"
    trace = ROOT / "tests/golden/v1-fragmentation.vramtrace"
    for _ in ("new", "replaced"):
        subprocess.run([VRAMTRACE, *words, trace, "-o", output], check=True, umask=0)
        assert stat.S_IMODE(output.stat().st_mode) == 0o600
        output.chmod(0o644)
