import subprocess

from support.rig import ROOT, VRAMTRACE

TRACE = ROOT / "tests/golden/v1-fragmentation.vramtrace"


def report(*words, **options):
    return subprocess.run([VRAMTRACE, "report", *words], capture_output=True, **options)


def test_replaces_only_its_own_files(tmp_path):
    output = tmp_path / "vramtrace-report.html"
    assert report(TRACE, cwd=tmp_path).returncode == 0
    first = output.read_bytes()
    assert report(ROOT / "tests/tools/import/logs/torch-capacity.log", cwd=tmp_path).returncode == 0
    assert output.read_bytes() != first

    output.write_text("<!DOCTYPE html>\nnotes")
    refused = report(TRACE, cwd=tmp_path)
    assert refused.returncode == 2 and b"choose another name" in refused.stderr
    assert output.read_text() == "<!DOCTYPE html>\nnotes"


def test_bad_input_and_bad_output_exit_with_2(tmp_path):
    assert report("missing", cwd=tmp_path).returncode == 2
    assert list(tmp_path.iterdir()) == []
    unwritable = report(TRACE, "-o", tmp_path / "missing/report.html")
    assert unwritable.returncode == 2 and b"cannot write" in unwritable.stderr


def test_works_in_a_pipe_and_keeps_the_notice():
    piped = report("-", "-o", "-", input=TRACE.read_bytes(), check=True).stdout
    assert piped == report(TRACE, "-o", "-", check=True).stdout
    assert b"Plotly, Inc." in piped and b"Permission is hereby granted" in piped


def test_512_ranks_fit_in_a_small_page(synthetic_job):
    page = report(synthetic_job(ranks=512, weights=500), "-o", "-", check=True).stdout
    assert page.count(b'id="packed-view-') == 512 and len(page) < 10**7
