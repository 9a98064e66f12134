"""Runs the `vramtrace` command, which has all the logic, and types its JSON."""

import dataclasses
import functools
import os
import shutil
import subprocess
import sysconfig
import typing
from collections.abc import Container
from pathlib import Path
from types import NoneType
from typing import Any, TypeVar

T = TypeVar("T")
Word = str | os.PathLike[str]


class Error(Exception):
    """The command gave no answer. The message says why."""


def executable() -> str:
    """The one that was installed with this package, since PATH may lack its environment."""
    folders = [
        str(Path(__file__).parents[1] / "bin"),  # pip install --target
        sysconfig.get_path("scripts"),
        sysconfig.get_path("scripts", "posix_user"),
        *os.get_exec_path(),
    ]
    found = shutil.which("vramtrace", path=os.pathsep.join(folders))
    if found is None:
        raise Error("the vramtrace command is neither beside this package nor on PATH")
    return found


def output_of(*words: Word, answers: Container[int] = (0,)) -> str:
    """`answers` are the exit statuses that come with one."""
    done = subprocess.run(
        [executable(), *words], stdin=subprocess.DEVNULL, capture_output=True, check=False
    )
    if done.returncode not in answers:
        complaint = done.stderr.decode(errors="replace").strip()
        raise Error(complaint[max(complaint.rfind("vramtrace: "), 0) :])
    return done.stdout.decode()


_hints_of = functools.cache(typing.get_type_hints)


def _convert(kind: Any, value: Any) -> Any:
    arguments = [each for each in typing.get_args(kind) if each is not NoneType]
    if value is None:
        return None
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        hints = _hints_of(kind)
        return kind(**{key: _convert(hints[key], value[key]) for key in hints.keys() & value})
    if typing.get_origin(kind) is list:
        return [_convert(arguments[0], each) for each in value]
    return _convert(arguments[0], value) if NoneType in typing.get_args(kind) else value


def typed(kind: type[T], answer: Any) -> T:
    return typing.cast(T, _convert(kind, answer))
