"""Runs every check with this interpreter's PyTorch, and prints one line for each."""

import argparse
import sys
import tempfile
import time
import traceback
from pathlib import Path

from harness.checks import WITH_PYTORCH, WITHOUT_PYTORCH
from harness.rig import Rig

CHECKS = WITHOUT_PYTORCH | WITH_PYTORCH
DESCRIBE = "import torch; print(torch.cuda.get_device_name(), 'with PyTorch', torch.__version__)"


def run_check(name: str, work: Path, fake_gpu: str | None) -> bool:
    work.mkdir(parents=True)
    start = time.monotonic()
    try:
        verdict, detail = "ok", CHECKS[name](Rig(work, Path(sys.executable), fake_gpu))
    except Exception:
        (work / "error.txt").write_text(traceback.format_exc())
        lines = traceback.format_exc().splitlines()
        errors = [line for line in lines if "Error" in line] or lines
        verdict, detail = "FAILED", errors[-1].strip()[:300]
    print(f"{verdict:6} {name:25} {time.monotonic() - start:5.1f} s  {detail}", flush=True)
    return verdict == "ok"


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/check-gpu", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="CHECK", help=", ".join(CHECKS))
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep traces and errors here")
    parser.add_argument("--fake-gpu", metavar="SIZE", help="rehearse on the fake GPU")
    options = parser.parse_args()
    if unknown := set(options.names) - set(CHECKS):
        parser.error(f"no such check: {', '.join(sorted(unknown))}")

    with tempfile.TemporaryDirectory() as scratch:
        work = (options.keep or Path(scratch)).resolve()
        rig = Rig(Path(scratch), fake_gpu=options.fake_gpu)
        device = rig.run(sys.executable, "-c", DESCRIBE, folder=work)
        if device.status != 0:
            print(f"PyTorch cannot use a GPU here: {device.stderr.splitlines()[-1]}")
            return 2
        print(device.stdout, end="", flush=True)
        passed = [
            run_check(name, work / name, options.fake_gpu) for name in options.names or CHECKS
        ]
    print(f"{sum(passed)} passed, {len(passed) - sum(passed)} failed")
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
