"""No query of the recorder's invalidates a graph capture."""

from support.rig import causes_of

CAPTURE = """
import sys, threading
size, byref = ctypes.c_size_t, ctypes.byref
cuda.cuCtxSetCurrent(context)
address, stream, other, pool = ctypes.c_uint64(), *(ctypes.c_void_p() for _ in range(3))
event, block = ctypes.c_void_p(), allocate(1)
cuda.cuStreamCreate(byref(stream), 0), cuda.cuStreamCreate(byref(other), 0)
cuda.cuEventCreate(byref(event), 0), cuda.cuDeviceGetMemPool(byref(pool), 0)
assert cuda.cuMemAllocAsync(byref(address), size(4096), other) == 0
pinned_on_gpu_0 = (ctypes.c_int * 22)(1, 0, 1, 0)
def create(bytes):
    return cuda.cuMemCreate(byref(address), size(bytes), pinned_on_gpu_0, size(0))
def on_a_thread(call):
    thread = threading.Thread(target=lambda: (cuda.cuCtxSetCurrent(context), call()))
    thread.start(), thread.join()
for call in sys.argv[1:]:
    assert cuda.cuStreamBeginCapture_v2(stream, 0) == 0
    eval(call)
    print(cuda.cuStreamEndCapture(stream, byref(ctypes.c_void_p())), end=" ")
"""
# From the call graph of libcuda 595.45.04, and from the rules in cuda.h.
REFUSED = [
    "allocate(1)",
    "cuda.cuMemFree_v2(block)",
    "cuda.cuMemAllocManaged(byref(address), size(1), 1)",
    "cuda.cuMemHostAlloc(byref(address), size(1), 0)",
    "cuda.cuMemHostRegister_v2(byref(address), size(8), 0)",
    "cuda.cuMemPoolCreate(byref(address), pinned_on_gpu_0)",
    "cuda.cuMemPoolDestroy(pool)",
    "cuda.cuMemPoolGetAttribute(pool, 5, byref(address))",
    "cuda.cuMemPoolSetAttribute(pool, 4, byref(address))",
    "cuda.cuMemPoolTrimTo(pool, size(0))",
    "cuda.cuEventQuery(event)",
    "cuda.cuEventSynchronize(event)",
    "cuda.cuStreamQuery(other)",
    "cuda.cuStreamSynchronize(other)",
    "cuda.cuCtxSynchronize()",
    "on_a_thread(lambda: cuda.cuMemPoolGetAttribute(pool, 5, byref(address)))",
]
# Each makes the recorder ask about the driver's pools.
ALLOWED = [
    "create(1 << 50)",
    "on_a_thread(lambda: create(1 << 50))",
    "(__import__('time').sleep(1.1), create(2 << 20))",
    "on_a_thread(lambda: cuda.cuMemAllocAsync(byref(address), size(64 << 20), other))",
]
INVALIDATED = "901"


def test_the_simulated_driver_refuses_what_the_real_one_does(rig, script):
    run = rig.run("python", script(CAPTURE), *REFUSED, *ALLOWED, folder=rig.work).succeeded()
    assert run.stdout.split() == [INVALIDATED] * len(REFUSED) + ["0"] * len(ALLOWED)


def test_recording_invalidates_none_and_leaves_the_threads_mode(rig, script):
    run = rig.trace("python", script(CAPTURE), *ALLOWED, "allocate(1)").succeeded()
    assert run.stdout.split() == ["0"] * len(ALLOWED) + [INVALIDATED]
    assert causes_of(run.explain()) == ["oversized_request"]


def test_pytorch_grows_its_pool_within_a_capture(rig, script):
    job = script("""
import time, torch
torch.empty(1, device="cuda")
assert cuda.cuMemAllocAsync(ctypes.byref(ctypes.c_uint64()), ctypes.c_size_t(4096), None) == 0
with torch.cuda.graph(torch.cuda.CUDAGraph()):
    time.sleep(1.1)
    torch.empty(64 << 20, device="cuda")
""")
    env = {"PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True"}
    rig.trace("python", job, env=env).succeeded()
