"""Memory that takes more of the device than was asked for, or none of it."""

import pytest

from support.answers import assert_adds_up
from support.rig import MIB, PROGRAMS, ask, causes_of, python_of

GIB = 1 << 30
ASLEEP = f"""
import ctypes, torch
def block(gibibytes):
    return torch.empty(int(gibibytes * (1 << 30)), dtype=torch.uint8, device="cuda")
library = "{PROGRAMS / "libsleep_mode.so"}"
engine = ctypes.CDLL(library)
allocator = torch.cuda.memory.CUDAPluggableAllocator(library, "Allocate", "Free")
pool = torch.cuda.MemPool(allocator._allocator)
with torch.cuda.use_mem_pool(pool):
    weights = block(2)
    cache = block(4)
engine.Sleep()
"""


def test_unmapped_tensors_take_nothing(rig):
    run = rig.trace("python", "-c", ASLEEP + "train = block(5)\nblock(4)")
    answer = run.explain()
    ledger = answer["failure"]["ledger"]
    assert answer["causes"] == [{"kind": "capacity", "bytes": 5 * GIB}]
    assert (ledger["unmapped_bytes"], answer["peak"]["live_bytes"]) == (6 * GIB, 6 * GIB)
    assert_adds_up(rig, ledger)
    assert answer["notes"] == [] and "6 GiB more was unmapped" in run.stderr


def test_they_count_again_once_mapped_unless_freed_meanwhile(rig):
    (rig.work / "job.py").write_text(ASLEEP + "del weights\nengine.Wake()\nblock(3)")
    run = rig.trace("python", "job.py")
    ledger = run.explain()["failure"]["ledger"]
    figures = [ledger[f"{each}_bytes"] / GIB for each in ("live", "reserved", "unmapped")]
    assert figures == [4, 6, 0]
    assert_adds_up(rig, ledger)
    (row,) = ask("top", run.folder, "--at", "oom", "--by", "stack")["rows"]
    assert row["stack"][-1]["source"] == "cache = block(4)"


FILLS = {
    "torch-2.11": "kept = []\nwhile True: kept.append(allocate(SIZE) or exit(1))",
    "cupy": "import cupy\nkept = []\nwhile True: kept.append(cupy.empty(SIZE, 'uint8'))",
}


@pytest.mark.parametrize("environment", FILLS)
def test_the_drivers_rounding_is_named_and_the_fix_works(rig, script, environment):
    rig.fake_gpu = "1G"
    size = 1100 << 10
    run = rig.trace(python_of(environment), script(f"SIZE = {size}\n" + FILLS[environment]))
    answer = run.explain()
    ledger = answer["failure"]["ledger"]
    assert causes_of(answer) == ["capacity"]
    assert ledger["driver_rounding_bytes"] == 512 * (2 * MIB - size)
    assert_adds_up(rig, ledger)
    savings = [fix["estimated_saving_bytes"] for fix in answer["fixes"]]
    assert savings[0] == ledger["driver_rounding_bytes"] and 0 not in savings
    rig.trace("python", script(f"assert allocate(513 * {size})")).succeeded()


def test_running_out_of_addresses_is_a_failure_and_not_of_memory(rig, script):
    job = script("""
allocate(8100 << 20)
words = [ctypes.c_uint64(each) for each in (1 << 60, 0, 0, 0)]
raise SystemExit(cuda.cuMemAddressReserve(ctypes.byref(ctypes.c_uint64()), *words))
""")
    run = rig.trace("python", job)
    answer = run.explain()
    failure = answer["failure"]
    assert (failure["refused_by"], failure["fatal"]) == ("cuMemAddressReserve", True)
    assert causes_of(answer) == ["undetermined"] and "addresses, not memory" in run.stderr
