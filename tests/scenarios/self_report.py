"""A job's view of its own trace, and its way of telling the test what it did."""

import json
import os
import subprocess

MIB = 1 << 20


def explain_self():
    """What `vramtrace explain` says of the trace that this process is still writing."""
    command = [os.environ["VRAMTRACE"], "explain", "--json", os.environ["VRAMTRACE_OUTPUT"]]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def report(**facts):
    print(json.dumps(facts), flush=True)
