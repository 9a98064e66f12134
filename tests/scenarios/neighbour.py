"""neighbour.py SHARE: holds that share of what is free until its input ends, and says how much."""

import ctypes
import sys

from driver_client import allocate, context, cuda

free, total = ctypes.c_size_t(), ctypes.c_size_t()
cuda.cuCtxSetCurrent(context)
assert cuda.cuMemGetInfo_v2(ctypes.byref(free), ctypes.byref(total)) == 0
size = int(free.value * float(sys.argv[1])) >> 21 << 21
assert allocate(size)
print(size, flush=True)
sys.stdin.read()
