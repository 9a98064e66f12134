"""CUPTI adds what the hooks miss, counts nothing twice, and gives way to the job."""

import pytest

from support.rig import BUILD, MIB, PROGRAMS, RECORDER, ROOT, VRAMTRACE

FOLDER = BUILD / "fake_gpu/cupti"
AT_HAND = {"LD_PRELOAD": str(FOLDER / "libcupti.so.13")}
ASKED_FOR = {"VRAMTRACE_CUPTI": "1"}
LOADED = AT_HAND | ASKED_FOR

# The driver's functions, as a library loaded with RTLD_DEEPBIND would find them.
ESCAPE = """
libc = ctypes.CDLL("libc.so.6")
libc.dlvsym.restype = ctypes.c_void_p
dlsym = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p, ctypes.c_char_p)(
    libc.dlvsym(ctypes.c_void_p(libc._handle), b"dlsym", b"GLIBC_2.2.5"))
def unhooked(name, *arguments):
    cuda.cuCtxSetCurrent(context)
    words = [ctypes.c_uint64] * len(arguments)
    assert ctypes.CFUNCTYPE(ctypes.c_int, *words)(dlsym(cuda._handle, name))(*arguments) == 0
def sneak(size, name=b"cuMemAlloc_v2", *more):
    address = ctypes.c_uint64()
    unhooked(name, ctypes.addressof(address), size, *more)
    return address
def sneak_free(address):
    unhooked(b"cuMemFree_v2", address.value)
"""


def process_of(run):
    return run.succeeded().explain()["processes"][0]


def driver_mib(run):
    return process_of(run)["devices"][0]["end"]["driver_bytes"] / MIB


def test_calls_that_escape_the_hooks(rig, script):
    job = script(
        ESCAPE
        + """
allocate(2 << 20), sneak(4 << 20)
sneak_free(allocate(8 << 20))
free(sneak(16 << 20))
sneak_free(sneak(32 << 20))
"""
    )
    assert driver_mib(rig.trace("python", job, env=LOADED)) == 2 + 4
    assert driver_mib(rig.trace("python", job)) != 2 + 4


def test_a_pool_that_escapes_the_hooks(rig, script):
    job = script(ESCAPE + "sneak(40 << 20, b'cuMemAllocAsync', 0)")
    (pool,) = process_of(rig.trace("python", job, env=LOADED))["devices"][0]["pools"]
    assert (pool["end"]["live_bytes"], pool["end"]["reserved_bytes"]) == (40 * MIB, 64 * MIB)


def test_threads_that_reuse_each_others_addresses(rig, script):
    job = script(
        ESCAPE
        + """
from threading import Thread
def work(take, give):
    for _ in range(3000): give(take(2 << 20))
    take(2 << 20)
threads = [Thread(target=work, args=pair) for pair in [(allocate, free)] * 4]
for thread in threads: thread.start()
for thread in threads: thread.join()
work(sneak, sneak_free)
"""
    )
    assert driver_mib(rig.trace("python", job, env=LOADED)) == 10


def test_static_memory_explains_a_failure(rig, script):
    job = script("""
cuda.cuCtxSetCurrent(context)
assert cuda.cuModuleLoadData(ctypes.byref(ctypes.c_void_p()), b"code") == 0
allocate(4 << 30)
""")
    run = rig.trace("python", job, env={**LOADED, "FAKE_GPU_MODULE_BYTES": str(6 << 30)})
    (holder,) = run.explain()["failure"]["ledger"]["outside_pools"]
    assert (holder["library"], holder["bytes"]) == ("modules' static memory", 6 << 30)


@pytest.mark.parametrize("when", ["before", "after"])
def test_the_job_gets_cupti_as_if_we_were_not_there(rig, when):
    outputs = []
    for run in (
        rig.run(PROGRAMS / "profiler", when, folder=rig.work, env=LOADED),
        rig.trace(PROGRAMS / "profiler", when, env=LOADED),
    ):
        outputs.append(run.succeeded().stdout)
    assert outputs == ["2 records in 1 buffers of its own, and 0 of others\n"] * 2
    process = process_of(run)
    assert process["cupti_off_because"] == "the job wanted it for itself"
    assert ("CUPTI" in process["versions"]) == (when == "after")
    assert process["devices"][0]["end"]["driver_bytes"] == 6 * MIB


@pytest.mark.parametrize(
    ("flags", "env", "reason"),
    [
        ([], AT_HAND, "it was not asked for"),
        (["--cupti"], {"LD_LIBRARY_PATH": str(FOLDER)}, None),
        (["--no-cupti"], LOADED, "it was switched off"),
        ([], {**LOADED, "CUDA_INJECTION64_PATH": "x"}, "a profiler is injected into the job"),
    ],
)
def test_when_it_attaches(rig, flags, env, reason):
    folder = rig.new_folder()
    words = [VRAMTRACE, "run", *flags, "-o", folder, PROGRAMS / "every_kind", "arrays"]
    process = process_of(rig.run(*words, folder=folder, env=env))
    assert (process["cupti_off_because"], process["notes"]) == (reason, [])


@pytest.mark.parametrize(("setting", "reason"), [("", None), ("0", "it was switched off")])
def test_it_starts_at_a_free_of_memory_that_no_hook_saw(rig, script, setting, reason):
    job = script(ESCAPE + "allocate(2 << 20)\nfree(sneak(2 << 20))\nsneak(4 << 20)")
    run = rig.trace("python", job, env={**AT_HAND, "VRAMTRACE_CUPTI": setting})
    assert (process_of(run)["cupti_off_because"], driver_mib(run)) == (reason, 2 if reason else 6)


@pytest.mark.parametrize("escapes", [False, True])
def test_it_is_tried_at_a_segment_that_no_hook_saw(rig, escapes):
    # This runtime comes before the recorder, and has its own way to the driver.
    hidden = {"LD_PRELOAD": f"libcudart_fake.so:{RECORDER}", "FAKE_GPU_MALLOC_ROUTE": "private"}
    env = {"LD_LIBRARY_PATH": str(BUILD / "fake_gpu"), **(hidden if escapes else {})}
    run = rig.preload("python", "-c", "import torch; torch.empty(1, device=0)", env=env)
    # PyTorch has loaded NVIDIA's CUPTI, which the fake GPU makes refuse.
    reason = "does not work with this driver" if escapes else "it was not asked for"
    assert reason in process_of(run)["cupti_off_because"]


def test_it_is_suggested_where_much_memory_is_unexplained(rig, script):
    job = script(ESCAPE + "import sys\nsneak(int(sys.argv[1]) << 20)\nallocate(7900 << 20)")

    def suggests(mebibytes, env):
        return "--cupti" in "".join(rig.trace("python", job, mebibytes, env=env).explain()["notes"])

    assert suggests(5000, AT_HAND)
    assert not suggests(400, AT_HAND) and not suggests(5000, LOADED)


def test_python_gets_no_copy_that_it_has_not_loaded(rig, script):
    process = process_of(
        rig.trace("python", script("churn(1)"), env={"LD_LIBRARY_PATH": str(FOLDER), **ASKED_FOR})
    )
    assert (process["cupti_off_because"], process["notes"]) == ("the job has no libcupti", [])


def test_a_forked_child_leaves_it_alone(rig, script):
    job = script("""
import os
churn(10)
if os.fork() == 0:
    ctypes.CDLL(None).exit(0)
assert os.wait()[1] == 0
""")
    assert len(rig.trace("python", job, env=LOADED).succeeded().traces) == 1


@pytest.mark.parametrize(
    ("environment", "reason"),
    [("torch-2.11", "does not work with this driver"), ("torch-2.16", "release 13.2 crashes")],
)
def test_a_real_cupti_that_cannot_start_does_no_harm(rig, environment, reason):
    rig.fake_gpu = None  # Only the fake driver, so that nothing shields us from the real library.
    (real,) = ROOT.glob(f".envs/{environment}/lib/*/site-packages/nvidia/cu13/lib/libcupti.so.13")
    env = {"LD_LIBRARY_PATH": f"{BUILD / 'fake_gpu'}:{real.parent}", **ASKED_FOR}
    assert (
        reason
        in process_of(rig.trace(PROGRAMS / "every_kind", "arrays", env=env))["cupti_off_because"]
    )
