"""Batches are loaded on a side stream, and then a library wants a buffer of its own."""

import ctypes

import torch
from models import batch

driver, buffer = ctypes.CDLL("libcuda.so.1"), ctypes.c_uint64()
with torch.cuda.stream(torch.cuda.Stream()):
    prefetched = [batch(16384) for _ in range(12)]
while prefetched:
    prefetched.pop().record_stream(torch.cuda.current_stream())
assert driver.cuMemAlloc_v2(ctypes.byref(buffer), ctypes.c_size_t(400 << 20)) == 0  # blamed
