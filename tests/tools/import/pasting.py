"""What happens to a log on its way to us. Each function takes and gives a whole file."""

import json
import textwrap


def each_line(change):
    return lambda text: "".join(change(line) + "\n" for line in text.splitlines())


def wrapped(width):
    """As a terminal does it, in the middle of words and numbers."""
    return each_line(
        lambda line: "\n".join(line[i : i + width] for i in range(0, len(line), width))
    )


def collapsed(text):
    return " ".join(text.split()) + "\n"


def interleaved(text):
    """With another rank's lines between every two."""
    return each_line(lambda line: f"[rank0]: {line}\n[rank7]: waiting at barrier 12")(text)


def notebook(text, **options):
    code = ['if "RuntimeError: CUDA out of memory. Tried to allocate 9.00 GiB" in log:\n', "  pass"]
    outputs = [
        {"output_type": "display_data", "data": {"image/png": "iVBOR" * 20_000}},
        {"output_type": "stream", "name": "stderr", "text": text.splitlines(keepends=True)},
    ]
    return json.dumps({"cells": [{"source": code, "outputs": outputs}]}, **options)


BAR = "".join(f"\r{n:3}%|{'█' * (n // 10):10}| {n}/100 [00:0{n // 20}<00:01]" for n in range(90))

PASTINGS = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "byte-order mark": lambda text: "\ufeff" + text,
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 without a mark": lambda text: text.encode("utf-16-be"),
    "invalid utf-8": lambda text: "训练中断\n".encode("gbk") + text.encode() + b"\n\xff\xc3",
    "no-break spaces": lambda text: text.replace(" ", "\xa0"),
    "colours": lambda text: text.replace(" ", "\x1b[0m \x1b[1;31m"),
    "colours without escapes": each_line(lambda line: f"[0;31m{line}[0m"),
    "progress bars": lambda text: f"{BAR}\n{text}\n{BAR[:40]}",
    "times": each_line(lambda line: f"2025-01-10T08:00:38.3746210Z {line}"),
    "srun labels": each_line(lambda line: f"12: {line}"),
    "ray labels": each_line(lambda line: f"\x1b[36m(Worker pid=77, ip=10.0.0.2)\x1b[0m {line}"),
    "mpirun labels": each_line("[1,3]<stderr>:{}".format),
    "torchrun labels": each_line("[default3]:{}".format),
    "compose labels": each_line("trainer-1  | {}".format),
    "interleaved": interleaved,
    "interleaved and wrapped": lambda text: wrapped(100)(interleaved(text)),
    "interleaved and collapsed": lambda text: collapsed(interleaved(text)),
    "wrapped at 80": wrapped(80),
    "wrapped at 53": wrapped(53),
    "wrapped at words": each_line(lambda line: textwrap.fill(line, 72)),
    "wrapped, then timed": lambda text: each_line("[08:00:38] {}".format)(wrapped(80)(text)),
    "collapsed": collapsed,
    "collapsed and wrapped": lambda text: wrapped(80)(collapsed(text)),
    "quoted": lambda text: "It says:\n\n" + each_line("> {}".format)(wrapped(90)(text)),
    "fenced": lambda text: f"```text\n{text}\n```\nAny ideas?\n",
    "notebook": lambda text: notebook(text, indent=1),
    "notebook on one line": notebook,
    "docker's json": each_line(
        lambda line: json.dumps({"log": line + "\n", "stream": "stderr", "time": "2025-01-10"})
    ),
    "after a long run": lambda text: "step 1 loss=2.5\n" * 50_000 + text,
}
