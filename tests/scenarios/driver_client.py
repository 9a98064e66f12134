"""The driver API through ctypes, for jobs that need no framework."""

import ctypes

cuda = ctypes.CDLL("libcuda.so.1", use_errno=True)
context = ctypes.c_void_p()
assert cuda.cuInit(0) == cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0


def allocate(size):
    """The address, or None."""
    address = ctypes.c_uint64()
    cuda.cuCtxSetCurrent(context)
    result = cuda.cuMemAlloc_v2(ctypes.byref(address), ctypes.c_size_t(size))
    return address if result == 0 else None


def free(address):
    assert cuda.cuMemFree_v2(address) == 0


def churn(pairs):
    for i in range(pairs):
        free(allocate(1 + i * 7919 % 100_000))
