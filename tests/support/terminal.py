"""Runs vramtrace on a pseudo-terminal or a pipe, and waits for what it prints."""

import contextlib
import fcntl
import os
import pty
import re
import select
import signal
import subprocess
import termios
import time

from support.rig import VRAMTRACE

PATIENCE_S = 30


def _take_terminal():
    fcntl.ioctl(0, termios.TIOCSCTTY, 0)
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # A shell's background job starts with it ignored.


class Running:
    """On a terminal, that is its controlling one, and takes standard error too."""

    def __init__(self, *words, size=None, env=None, program=VRAMTRACE):
        self.text = ""
        self._searched = 0
        self._output, far_end = pty.openpty() if size else os.pipe()
        if size:
            termios.tcsetwinsize(far_end, size)
        inherited = {name: value for name, value in os.environ.items() if name != "NO_COLOR"}
        self.process = subprocess.Popen(
            [program, *map(str, words)],
            stdin=far_end if size else subprocess.DEVNULL,
            stdout=far_end,
            stderr=far_end,
            env={**inherited, "TERM": "xterm", **(env or {})},
            start_new_session=True,
            preexec_fn=_take_terminal if size else None,
        )
        os.close(far_end)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self._output)

    def type(self, keys):
        os.write(self._output, keys.encode())

    def _read(self, deadline):
        """False at the end."""
        left = deadline - time.monotonic()
        assert left > 0 and select.select([self._output], [], [], left)[0], self.text[-3000:]
        piece = b""
        with contextlib.suppress(OSError):  # How a terminal says that its other end is closed.
            piece = os.read(self._output, 1 << 16)
        self.text += piece.decode(errors="replace").replace("\r\n", "\n")
        return piece != b""

    def expect(self, pattern):
        """The first match after the last one."""
        deadline = time.monotonic() + PATIENCE_S
        while not (match := re.compile(pattern).search(self.text, self._searched)):
            assert self._read(deadline), self.text[-3000:]
        self._searched = match.end()
        return match

    def finish(self):
        """The exit status."""
        deadline = time.monotonic() + PATIENCE_S
        while self._read(deadline):
            pass
        return self.process.wait()


def on_terminal(*words, env=None):
    """The exit status, and all that it printed."""
    with Running(*words, size=(24, 80), env=env) as running:
        return running.finish(), running.text
