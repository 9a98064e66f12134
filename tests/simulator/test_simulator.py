"""The fake GPU itself, with no recorder."""

import pytest

from support.rig import BUILD, MIB, PROGRAMS

PREAMBLE = """
import os, subprocess, sys
from ctypes import *
MIB = 1 << 20
OUT_OF_MEMORY = 2
runtime = CDLL(None)
cuda.cuCtxSetCurrent(context)

def out(function, *arguments):
    answer = c_uint64()
    result = function(byref(answer), *arguments)
    assert result == 0, result
    return answer

def mib(count):
    return c_size_t(count * MIB)

def used_mib():
    total = c_size_t()
    return -(out(cuda.cuMemGetInfo_v2, byref(total)).value - total.value) // MIB
"""


@pytest.fixture
def run(rig, script):
    def run_job(body, **env):
        env = {name: str(value) for name, value in env.items()}
        job = script(PREAMBLE + body)
        return rig.run("python", job, folder=rig.work, env=env).succeeded().stdout

    return run_job


def test_resolver_goes_by_version_and_flags(run):
    run("""
for name, version, flags, symbol in [
    ("cuCtxCreate", 3020, 0, "cuCtxCreate_v2"),
    ("cuCtxCreate", 12000, 0, "cuCtxCreate_v3"),
    ("cuCtxCreate", 13000, 0, "cuCtxCreate_v4"),
    ("cuDevicePrimaryCtxReset", 7000, 0, "cuDevicePrimaryCtxReset"),
    ("cuMemAllocAsync", 11020, 2, "cuMemAllocAsync_ptsz"),
    ("cuMemAllocAsync", 11010, 0, None),
    ("cuMemFree", 13000, 2, "cuMemFree_v2"),
]:
    found = c_void_p()
    cuda.cuGetProcAddress_v2(name.encode(), byref(found), version, c_uint64(flags), None)
    assert found.value == (symbol and cast(cuda[symbol], c_void_p).value), symbol
""")


def test_pool_keeps_memory_until_a_synchronization(run):
    run("""
block = out(runtime.cudaMallocAsync, mib(33), None)
assert runtime.cudaFreeAsync(block, None) == 0 and used_mib() == 64
assert runtime.cudaStreamSynchronize(None) == 0 and used_mib() == 0
""")


def test_graph_takes_its_memory_at_launch(run):
    run("""
stream = out(runtime.cudaStreamCreate)
def capture(size):
    graph = c_uint64()
    runtime.cudaStreamBeginCapture(stream, 0)
    runtime.cudaFreeAsync(out(runtime.cudaMallocAsync, size, stream), stream)
    assert runtime.cudaStreamEndCapture(stream, byref(graph)) == 0
    return out(runtime.cudaGraphInstantiate, graph, c_uint64(0))
small, huge = capture(mib(40)), capture(mib(9000))
assert used_mib() == 0 and runtime.cudaGraphLaunch(huge, stream) == OUT_OF_MEMORY
assert runtime.cudaGraphLaunch(small, stream) == 0 and used_mib() == 64
assert runtime.cudaDeviceGraphMemTrim(0) == 0 and used_mib() == 0
""")


def test_reset_frees_all_but_pools(run):
    body = """
out(runtime.cudaMalloc, mib(4))
out(runtime.cudaMallocManaged, mib(500), 1)
out(runtime.cudaMallocAsync, mib(1), None)
out(cuda.cuArrayCreate_v2, (c_uint64 * 3)(1024, 1024, 0x20 | 2 << 32))
out(cuda.cuModuleLoadData, b"")
assert cuda.cuLaunchKernel(*[None] * 11) == 0
assert used_mib() == 100 + 4 + 32 + 8 + 10 + 1
assert runtime.cudaDeviceReset() == runtime.cudaFree(None) == 0 and used_mib() == 100 + 32
"""
    run(
        body,
        FAKE_GPU_CONTEXT_BYTES=100 * MIB,
        FAKE_GPU_MODULE_BYTES=10 * MIB,
        FAKE_GPU_LAUNCH_BYTES=MIB,
    )


def test_pinned_memory_has_a_limit(run):
    body = """
first = out(runtime.cudaHostAlloc, mib(3), 0)
assert runtime.cudaMallocHost(byref(c_void_p()), mib(2)) == OUT_OF_MEMORY
assert runtime.cudaFreeHost(first) == 0 and out(runtime.cudaMallocHost, mib(2))
"""
    run(body, FAKE_GPU_PINNED_BYTES=4 * MIB)


def test_importer_takes_no_capacity(run):
    run("""
class Handle(Structure):
    _fields_ = [("bytes", c_uint8 * 64)]
if sys.argv[1:]:
    opened = out(cuda.cuIpcOpenMemHandle_v2, Handle.from_buffer_copy(bytes.fromhex(sys.argv[1])), 1)
    out(cuda.cuMemImportFromShareableHandle, c_void_p(int(sys.argv[2])), 1)
    assert used_mib() == 14 and cuda.cuIpcCloseMemHandle(opened) == 0
else:
    handle = Handle()
    assert cuda.cuIpcGetMemHandle(byref(handle), allocate(10 * MIB)) == 0
    physical = out(cuda.cuMemCreate, mib(4), (c_int * 8)(1, 1, 1, 0), c_uint64(0))
    file = out(cuda.cuMemExportToShareableHandle, physical, 1, c_uint64(0)).value
    command = [sys.executable, __file__, bytes(handle).hex(), str(file)]
    subprocess.run(command, pass_fds=[file], check=True)
""")


@pytest.mark.parametrize(("mode", "offset"), [("", 0), ("foreign", 1_000_000)])
def test_nvml_finds_the_process_on_its_physical_card(run, mode, offset):
    body = f"""
from uuid import UUID
allocate(6 * MIB)
nvml, uuid, card = CDLL("libnvidia-ml.so.1"), create_string_buffer(16), c_void_p()
assert nvml.nvmlInit_v2() == cuda.cuDeviceGetUuid_v2(uuid, 0) == 0 and uuid.raw[-1] == 2
assert nvml.nvmlDeviceGetHandleByUUID(f"GPU-{{UUID(bytes=uuid.raw)}}".encode(), byref(card)) == 0
count, info = c_uint(0), (c_uint64 * 3)()
assert nvml.nvmlDeviceGetComputeRunningProcesses_v3(card, byref(count), None) == 7
assert nvml.nvmlDeviceGetComputeRunningProcesses_v3(card, byref(count), info) == 0
assert (count.value, *info[:2]) == (1, os.getpid() + {offset}, 6 * MIB)
"""
    run(body, FAKE_GPU_DEVICES=3, CUDA_VISIBLE_DEVICES="2,0", FAKE_GPU_NVML=mode)


def test_stripped_static_runtime_is_redirected(rig):
    rig.run("strip", "-o", "job", PROGRAMS / "cuda_program_static", folder=rig.work).succeeded()
    assert rig.run("./job", folder=rig.work).status == 1


def test_cupti_sees_the_private_route(run):
    body = f"""
cupti = CDLL("{BUILD}/fake_gpu/cupti/libcupti.so.13")
buffers, records = [], []

@CFUNCTYPE(None, *[POINTER(c_size_t)] * 3)
def request(buffer, size, max_records):
    buffers.append(create_string_buffer(4096))
    buffer[0], size[0], max_records[0] = addressof(buffers[-1]), 4096, 0

@CFUNCTYPE(None, c_void_p, c_uint, c_void_p, c_size_t, c_size_t)
def complete(context, stream, buffer, size, used):
    record = POINTER(c_uint)()
    while cupti.cuptiActivityGetNextRecord(c_void_p(buffer), c_size_t(used), byref(record)) == 0:
        records.append((record[1], record[2], record[6] // MIB))  # Operation, kind and size.

MEMORY2, ALLOCATION, RELEASE, PINNED, DEVICE = 49, 1, 2, 2, 3
assert cupti.cuptiActivityRegisterCallbacks(request, complete) == 0
assert cupti.cuptiActivityEnable(MEMORY2) == 0
runtime.cudaFree(out(runtime.cudaMalloc, mib(3)))
out(runtime.cudaMallocHost, mib(1))
assert records == [] and cupti.cuptiActivityFlushAll(0) == 0
assert records == [(ALLOCATION, DEVICE, 3), (RELEASE, DEVICE, 3), (ALLOCATION, PINNED, 1)]
churn(100)
assert cupti.cuptiActivityFlushAll(1) == 0 and len(records) == 203
"""
    run(body, FAKE_GPU_MALLOC_ROUTE="private")
