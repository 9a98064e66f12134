"""What a job says to its recorder. Without `vramtrace run`, it goes nowhere."""

import ctypes
import glob
import os
import socket
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path

_record = getattr(ctypes.CDLL(None), "vramtrace_mark", None) if os.name == "posix" else None
_walk = getattr(ctypes.PyDLL(None), "vramtrace_holders", None) if os.name == "posix" else None
_current = ""


def _switch_to(name: str) -> None:
    global _current
    _current = name
    if _record is not None:
        _record(name.encode(errors="replace"))


def mark(name: str) -> AbstractContextManager[object]:
    """Starts the phase `name` in the whole process; an empty name ends the current one.

    As a context manager, it goes back to the earlier phase at the end of the block.
    """
    way_back = ExitStack()
    way_back.callback(_switch_to, _current)
    _switch_to(str(name))
    return way_back


def record_holders() -> None:
    if _walk is not None:
        _walk()


def is_traced() -> bool:
    return _record is not None and os.environ.get("VRAMTRACE_DISABLE") != "1"


def own_trace() -> Path | None:
    """A traced process has one from its first use of the GPU."""
    start = f"{os.environ.get('VRAMTRACE_PREFIX', '')}{socket.gethostname()}-{os.getpid()}-"
    folder = Path(os.environ.get("VRAMTRACE_OUTPUT", "."))
    found = folder.glob(f"{glob.escape(start)}*.vramtrace") if is_traced() else []
    return max(found, key=os.path.getmtime, default=None)
