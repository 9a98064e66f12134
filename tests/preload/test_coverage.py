"""The table of hooks, against NVIDIA's own header and runtime."""

import re
import subprocess
from pathlib import Path

import pytest

from harness.rig import BUILD, ROOT, python_of

HOOKED = set(re.findall(r"^  X\((\w+),", (ROOT / "preload/hooks/table.h").read_text(), re.M))
SUGGESTIVE = re.compile(
    "Alloc|Free|Create|Destroy|Release|Retain|Reset|Load|Unload|Launch|Import|Open|Close|Map|Unmap"
    "|Register|Unregister|Trim|Instantiate|Upload|Reserve|AddNode|Bind|Shareable"
)


def entry_points():
    """Every symbol that cuda.h declares, old versions and per-thread ones included."""
    (include,) = re.findall(
        r"^CUDA_INCLUDE_DIR:PATH=(.*)", (BUILD / "CMakeCache.txt").read_text(), re.M
    )
    command = ["gcc", "-E", "-D__CUDA_API_VERSION_INTERNAL", f"{include}/cuda.h"]
    return set(re.findall(r"\b(cu[A-Z]\w+) ?\(", subprocess.check_output(command, text=True)))


def test_every_entry_point_that_allocates_or_frees_is_hooked_or_has_a_reason():
    lines = Path(__file__).with_name("unhooked.tsv").read_text().splitlines()
    reasons = dict(line.split("\t") for line in lines if not line.startswith("#"))
    declared = entry_points()
    left = {name for name in declared - HOOKED if SUGGESTIVE.search(name)}
    assert len(declared) > 500
    assert [n for n in sorted(left) if not any(re.fullmatch(p, n) for p in reasons)] == []
    assert [p for p in reasons if not any(re.fullmatch(p, name) for name in left)] == []
    assert {name for name in HOOKED if re.match("cu[A-Z]", name)} <= declared


# The runtime resolves all that it will ever call, keeps the answers in its data, and then stops at
# the driver's private tables. This prints which of the named functions it holds unwrapped, and how
# many pointers into the recorder it holds.
SEARCH_THE_RUNTIME = """
import ctypes, sys
libc, runtime = ctypes.CDLL("libc.so.6"), ctypes.CDLL(sys.argv[1])
runtime.cudaGetDeviceCount(ctypes.byref(ctypes.c_int()))
libc.dlvsym.restype = ctypes.c_void_p
dlsym = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p, ctypes.c_char_p)(
    libc.dlvsym(ctypes.c_void_p(libc._handle), b"dlsym", b"GLIBC_2.2.5"))
driver = ctypes.CDLL("libcuda.so.1")._handle

maps = [line.split() for line in open("/proc/self/maps")]
span = lambda row: range(*(int(end, 16) for end in row[0].split("-")))
last = max(i for i, row in enumerate(maps) if "libcudart" in row[-1])
data = range(span(maps[last]).start, span(maps[last + (len(maps[last + 1]) == 5)]).stop)
words = set((ctypes.c_uint64 * (len(data) // 8)).from_address(data.start))
ours = [span(row) for row in maps if "libvramtrace" in row[-1]]
print(sum(word in each for word in words for each in ours))
print(*[name for name in sys.argv[2:] if (dlsym(driver, name.encode()) or -1) in words])
"""


@pytest.mark.parametrize(
    "runtime", ["cu13/lib/libcudart.so.13", "cuda_runtime/lib/libcudart.so.12"]
)
def test_the_real_runtime_receives_our_wrappers(rig, runtime):
    rig.fake_gpu = None  # Only the fake driver, under the real runtime.
    library = ROOT / ".envs/cuda/lib/python3.12/site-packages/nvidia" / runtime
    command = [python_of("tools"), "-c", SEARCH_THE_RUNTIME, library, *sorted(HOOKED)]
    env = {"LD_LIBRARY_PATH": str(BUILD / "fake_gpu")}

    wrappers, *unwrapped = rig.run(*command, folder=rig.work, env=env).succeeded().stdout.split()
    assert wrappers == "0" and {"cuMemAlloc_v2", "cuMemAllocAsync", "cuLaunchKernel"} <= set(
        unwrapped
    )
    wrappers, *left = rig.preload(*command, env=env).succeeded().stdout.split()
    assert left == [] and int(wrappers) >= len(unwrapped)
