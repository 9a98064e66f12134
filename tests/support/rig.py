"""Runs jobs under vramtrace, on the fake GPU or a real one. Needs only the standard library."""

import itertools
import json
import os
import signal
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build"
VRAMTRACE = BUILD / "bin/vramtrace"
RECORDER = BUILD / "lib/libvramtrace.so"
PROGRAMS = BUILD / "programs"
SCENARIOS = ROOT / "tests/scenarios"
MIB = 1 << 20

Word = str | Path | int
Json = Any


def python_of(environment: str) -> Path:
    return ROOT / ".envs" / environment / "bin/python"


def ask(subcommand: str, *words: Word) -> Json:
    command = [str(VRAMTRACE), subcommand, "--json", *map(str, words)]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def explain(*inputs: Path) -> Json:
    return ask("explain", *inputs)


def query(tool: str, path: Word, *queries: Word) -> Json:
    """Asks one of the real readers in consumers.py."""
    command = [python_of("export"), ROOT / "tests/support/consumers.py", tool, path, *queries]
    done = subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, check=True)
    return json.loads(done.stdout)


def causes_of(answer: Json) -> list[str]:
    return [cause["kind"] for cause in answer["causes"]]


@dataclass
class Run:
    status: int
    stdout: str
    stderr: str
    folder: Path

    @property
    def traces(self) -> list[Path]:
        return sorted(self.folder.glob("*.vramtrace"))

    def explain(self) -> Json:
        assert self.traces, self.stderr
        return explain(self.folder)

    def answer(self) -> Json:
        assert self.stdout, self.stderr
        return json.loads(self.stdout)

    def succeeded(self) -> "Run":
        assert self.status == 0, self.stderr
        return self


@dataclass
class Rig:
    """`fake_gpu` is a size for scripts/with-fake-gpu, or None for the real GPU."""

    work: Path
    python: Path = field(default_factory=lambda: python_of("torch-2.11"))
    fake_gpu: str | None = "8G"
    timeout: int = 900  # Only a job that hangs takes this long, even on a busy machine.
    _numbers: "itertools.count[int]" = field(default_factory=itertools.count)

    def new_folder(self) -> Path:
        return self.work / f"traces-{next(self._numbers)}"

    def command(self, *words: Word) -> list[str]:
        gpu = [ROOT / "scripts/with-fake-gpu", self.fake_gpu] if self.fake_gpu else []
        return [str(word) for word in (*gpu, *words)]

    def run(self, *words: Word, folder: Path, env: Mapping[str, str] | None = None) -> Run:
        with subprocess.Popen(
            self.command(*words),
            env={**os.environ, "HF_HUB_OFFLINE": "1", "VRAMTRACE": str(VRAMTRACE), **(env or {})},
            cwd=self.work,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            errors="backslashreplace",
            start_new_session=True,
        ) as job:
            try:
                stdout, stderr = job.communicate(timeout=self.timeout)
            except (subprocess.TimeoutExpired, KeyboardInterrupt):
                os.killpg(job.pid, signal.SIGKILL)  # A job that is left would hold the GPU.
                raise
        return Run(job.returncode, stdout, stderr, folder)

    def trace(self, *words: Word, env: Mapping[str, str] | None = None) -> Run:
        """Through `vramtrace run`."""
        folder = self.new_folder()
        return self.run(VRAMTRACE, "run", "-o", folder, *words, folder=folder, env=env)

    def fit(self, *words: Word, env: Mapping[str, str] | None = None) -> Run:
        """Through `vramtrace fit --json`, with no fake GPU around it."""
        folder = self.new_folder()
        env = {"XDG_CACHE_HOME": str(BUILD / "cache"), **(env or {})}
        plain = replace(self, fake_gpu=None)
        return plain.run(VRAMTRACE, "fit", "--json", "-o", folder, *words, folder=folder, env=env)

    def preload(self, *words: Word, env: Mapping[str, str] | None = None) -> Run:
        """Through a bare LD_PRELOAD."""
        folder = self.new_folder()
        variables = {"LD_PRELOAD": str(RECORDER), "VRAMTRACE_OUTPUT": str(folder), **(env or {})}
        return self.run(*words, folder=folder, env=variables)

    def total_bytes(self) -> int:
        run = self.scenario("driver_client.py")
        return int(run.explain()["processes"][0]["devices"][0]["total_bytes"])

    def scenario(self, name: str, *arguments: Word, env: Mapping[str, str] | None = None) -> Run:
        return self.trace(self.python, SCENARIOS / name, *arguments, env=env)
