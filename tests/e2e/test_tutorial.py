"""The tutorial's commands give the answers that it shows."""

import dataclasses
import re
import shutil

from support.rig import BUILD, ROOT


def test_the_tutorial(rig):
    rig = dataclasses.replace(rig, fake_gpu="16G")
    shutil.copy(ROOT / "examples/finetune.py", rig.work)
    blocks = re.findall(r"```(sh|text)\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.S)
    env = {"XDG_CACHE_HOME": str(BUILD / "cache"), "HF_HUB_DISABLE_TELEMETRY": "1"}
    runs = []
    for kind, block in blocks:
        if kind == "sh":
            runs.append(rig.run("bash", "-ec", block, folder=rig.work, env=env))
        else:
            said = runs[-1].stdout + runs[-1].stderr
            assert [line for line in block.splitlines() if line not in said] == [], said
    assert [run.status for run in runs] == [1, 0, 0, 0]
    assert runs[1].stdout.splitlines()[1].endswith("activations")
