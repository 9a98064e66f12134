"""The command's answers, as objects that a notebook can show."""

import functools
import html
import json
import os
import shlex
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from ._command import Error, Word, output_of, typed
from ._marks import is_traced, own_trace, record_holders
from .explanation import Explanation
from .fit_answer import FitAnswer
from .parts import HeldGroup


def _framed(page: str) -> str:
    """The frame keeps the report's styles and scripts apart from the notebook's."""
    style = "width: 100%; height: 800px; border: 0"
    return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{html.escape(page)}"></iframe>'


class ExplainResult(Explanation):
    """It prints as the command's text, and shows as the report in a notebook."""

    _path: str

    def __repr__(self) -> str:
        return output_of("explain", self._path).rstrip()

    def _repr_html_(self) -> str:
        return _framed(output_of("report", self._path, "-o", "-"))


def explain(path: Word) -> ExplainResult:
    """Explains a trace, a folder of traces, a PyTorch snapshot or a log."""
    whole_path = os.path.abspath(path)
    result = typed(ExplainResult, json.loads(output_of("explain", "--json", whole_path)))
    result._path = whole_path
    return result


class FitResult(FitAnswer):
    """It shows as the report in a notebook."""

    _report: str

    def __repr__(self) -> str:
        shown = ("verdict", "needs_bytes", "largest", "obstacle")
        known = [f"{key}={value!r}" for key in shown if (value := getattr(self, key)) is not None]
        return f"FitResult({', '.join(known)}, gpu={self.gpu.name!r})"

    def _repr_html_(self) -> str:
        return _framed(self._report)


def _values(values: range | Sequence[object]) -> str:
    if isinstance(values, range) and values.step == 1:
        return f"{values.start}..{values.stop - 1}"
    return values if isinstance(values, str) else ",".join(map(str, values))


def fit(
    command: str | Sequence[Word],
    gpu: str | None = None,
    *,
    vary: Mapping[str, range | Sequence[object]] | None = None,
    like: Word | None = None,
    fix: bool = False,
    steps: int | None = None,
    to_end: bool = False,
    gpu_count: int | None = None,
    allow_network: bool = False,
    output: Word | None = None,
) -> FitResult:
    """Runs the command on a simulated GPU. The options are those of `vramtrace fit`.

    A command in one string is split as a shell would, but no shell runs it. In `vary`, a range is
    searched, and each value of a list is tried.
    """
    given = {"gpu": gpu, "like": like, "steps": steps, "gpu-count": gpu_count, "output": output}
    flags = {"fix": fix, "to-end": to_end, "allow-network": allow_network}
    options = [
        *(f"--{name}={value}" for name, value in given.items() if value is not None),
        *(f"--{name}" for name, is_set in flags.items() if is_set),
        *(f"--vary={name}={_values(values)}" for name, values in (vary or {}).items()),
    ]
    words = shlex.split(command) if isinstance(command, str) else command
    with tempfile.TemporaryDirectory() as folder:
        page = Path(folder) / "report.html"
        text = output_of(
            "fit", "--json", "--report", page, *options, "--", *words, answers=(0, 1, 3)
        )
        result = typed(FitResult, json.loads(text))
        result._report = page.read_text(encoding="utf-8")
    return result


class Holders:
    """What holds the GPU's memory, largest first. It prints as a table.

    The trace is read only when this is first looked at, and then for its latest record of holders.
    """

    def _ask(self, *options: str) -> str:
        trace = own_trace()
        if not is_traced():
            raise Error("this process is not traced; start it under `vramtrace run`")
        if trace is None:
            raise Error("this process has not used the GPU")
        return output_of("top", trace, "--by", "holder", "--at", "holders", *options)

    @functools.cached_property
    def groups(self) -> list[HeldGroup]:
        """Blocks that no variable holds are left out."""
        rows = json.loads(self._ask("--json"))["rows"]
        return [typed(HeldGroup, row) for row in rows if "path" in row]

    def __iter__(self) -> Iterator[HeldGroup]:
        return iter(self.groups)

    def __repr__(self) -> str:
        try:
            return self._ask().rstrip()
        except Error as error:
            return f"No holders: {error}"


def holders() -> Holders:
    """Records which variables keep the GPU's memory now, and says so."""
    record_holders()
    return Holders()
