"""Allocates from every kind of frame, and prints Python's own view of each stack by size."""

import asyncio
import ctypes
import itertools
import json
import sys
import threading

from driver_client import context, cuda

expected = {}
sizes = itertools.count(1)


def mark():
    frames, frame = [], sys._getframe(1)
    while frame is not None:
        code = frame.f_code
        frames.append(
            [code.co_filename, frame.f_lineno, getattr(code, "co_qualname", code.co_name)]
        )
        frame = frame.f_back
    size, address = next(sizes), ctypes.c_uint64()
    expected[size] = frames
    cuda.cuCtxSetCurrent(context)
    # ctypes releases the GIL around the call.
    assert cuda.cuMemAlloc_v2(ctypes.byref(address), ctypes.c_size_t(size)) == 0
    assert cuda.cuMemFree_v2(address) == 0


class Thing:
    mark()

    def __init__(self):
        mark()

    @property
    def value(self):
        return mark()


def generator():
    yield mark()
    yield from (mark() for _ in range(2))


async def coroutine():
    await asyncio.sleep(0)
    mark()


def recurse(depth):
    return recurse(depth - 1) if depth else mark()


def größe_测试():
    mark()


def everything():
    # Enough rounds for the interpreter to specialise the calls.
    for _ in range(40):
        _ = Thing().value, list(generator()), [mark() for _ in range(2)]
        sorted([1], key=lambda _: mark())
    asyncio.run(coroutine())
    recurse(800)
    größe_测试()
    # Each code object dies before the next is made, which then tends to take its address.
    for number in range(200):
        name = f"<cell {number:03} é🙂\udcff>"
        exec(compile("\n" * (number % 7) + "mark()", name, "exec"))


threads = [threading.Thread(target=everything) for _ in range(3)]
for thread in threads:
    thread.start()
everything()
for thread in threads:
    thread.join()
print(json.dumps(expected))
