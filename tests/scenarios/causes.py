"""One job for each verdict. Comments mark the lines that the answer has to name."""

import contextlib
import ctypes
import sys

import torch
from torch import nn

from probe import block, free_bytes, share_of_free
from self_report import MIB, report


def capacity():
    """Weights and gradients fit, at 30% of the device each. Adam's two moments do not."""
    width = 4096
    rows = share_of_free(0.3 / 6) // (4 * width)
    layers = [nn.Linear(width, rows, bias=False, device="cuda") for _ in range(6)]
    optimizer = torch.optim.AdamW(nn.ModuleList(layers).parameters())
    x = torch.ones(1, width, device="cuda")
    sum(layer(x).sum() for layer in layers).backward()
    report(requested=4 * width * rows)
    optimizer.step()  # capacity fails


def in_backward():
    """The gradient, made on autograd's own thread, is as large as a weight of 60%."""
    weight = torch.empty(share_of_free(0.6) // 4, device="cuda", requires_grad=True)
    report(requested=4 * weight.numel())
    weight.sum().backward()  # in_backward fails


def fragmentation():
    """Eight segments of 11% each are pinned by 2 MiB each, and 20% is asked for."""
    segment, request = share_of_free(0.11), share_of_free(0.2)
    cache = [block(segment) for _ in range(8)]
    del cache
    temporaries, kept = [], []
    for _ in range(8):
        temporaries.append(block(segment - 2 * MIB))
        kept.append(block(2 * MIB))  # pins
    del temporaries
    report(requested=request, segment=segment, pins=[pin.data_ptr() for pin in kept])
    block(request)  # fragmentation fails


def oversized_request():
    size = 2 * torch.cuda.mem_get_info()[1]
    report(requested=size)
    block(size)  # oversized_request fails


def limit(set_fraction=True):
    """The pool may have a quarter of the device, and wants a tenth three times."""
    if set_fraction:
        torch.cuda.set_per_process_memory_fraction(0.25)
    size = share_of_free(0.1)
    report(requested=size, limit=torch.cuda.mem_get_info()[1] // 4)
    return [block(size) for _ in range(3)]  # limit fails


def limit_by_option():
    limit(set_fraction=False)


def non_framework():
    kept = block(MIB)
    outside, size = share_of_free(0.8), share_of_free(0.3)
    driver = ctypes.CDLL("libcuda.so.1")
    assert driver.cuMemAlloc_v2(ctypes.byref(ctypes.c_uint64()), ctypes.c_size_t(outside)) == 0
    report(requested=size, outside=outside)
    return kept, block(size)  # non_framework fails


def no_gpu_oom():
    """The driver refuses the second block until the pool has emptied its cache: only a retry."""
    first, second = share_of_free(0.6), share_of_free(0.7)
    with torch.cuda.stream(torch.cuda.Stream()):
        block(first)
    block(second)  # largest
    assert torch.cuda.memory_stats()["num_alloc_retries"] == 1
    report(peak=second)


def absorbed():
    """Asks for less and less at one call, as cuDNN does for a workspace."""
    for size in [share_of_free(share) for share in (4, 2, 0.5)]:
        with contextlib.suppress(torch.OutOfMemoryError):
            return block(size)


def survived():
    """Catches the error, works on, and later fails for another reason."""
    with contextlib.suppress(torch.OutOfMemoryError):
        block(2 * free_bytes())  # survived fails
    block(MIB)
    sys.exit(3)


def fatal_with_cleanup():
    """Allocating on the way out is not surviving."""
    try:
        block(2 * free_bytes())  # fatal_with_cleanup fails
    finally:
        block(MIB)


globals()[sys.argv[1]]()
