"""PyTorch in its less usual set-ups. The usual ones are in support/checks.py."""

import pytest

from support.rig import MIB, PROGRAMS, SCENARIOS, causes_of, python_of


def trace(rig, body, env=None):
    job = rig.work / "job.py"
    job.write_text("import torch\nfrom probe import *\n" + body)
    return rig.trace(rig.python, job, env={"PYTHONPATH": str(SCENARIOS), **(env or {})})


def test_a_refusal_that_we_cannot_see_is_not_called_healthy(rig):
    env = {"PYTORCH_CUDA_ALLOC_CONF": "backend:cudaMallocAsync"}
    run = trace(
        rig, "block(1)\ntorch.cuda.set_per_process_memory_fraction(0.1)\nblock(1 << 30)", env
    )
    assert "OutOfMemoryError" in run.stderr and "cudaMallocAsync" in run.stderr.splitlines()[-2]
    assert causes_of(run.explain()) == ["undetermined"]


def test_request_of_an_exabyte_is_oversized(rig):
    answer = trace(rig, "block(1 << 62)").explain()
    assert causes_of(answer) == ["oversized_request"]
    assert answer["failure"]["requested_bytes"] == 1 << 62


def test_without_caching_the_driver_layer_explains_it(rig):
    run = trace(
        rig, "kept = [block(3 << 30) for _ in range(3)]", {"PYTORCH_NO_CUDA_MEMORY_CACHING": "1"}
    )
    answer = run.explain()
    assert (causes_of(answer), answer["peak"]["live_bytes"]) == (["capacity"], 6 << 30)


def test_segment_without_a_driver_event_is_reported(rig):
    # Here the runtime's cudaMallocAsync reaches the driver by a way that is not hooked.
    (rig.work / "pool.c").write_text("""
        int cudaMallocAsync(void**, unsigned long, void*);
        void* take(unsigned long size) { void* p; cudaMallocAsync(&p, size, 0); return p; }
        void give(void) {}""")
    rig.run("gcc", "-shared", "-fPIC", "pool.c", "-o", "pool.so", folder=rig.work).succeeded()
    body = """
source = torch.cuda.memory.CUDAPluggableAllocator("./pool.so", "take", "give")
pool = torch.cuda.MemPool(source.allocator())
usual = block(40 * MIB)
with torch.cuda.use_mem_pool(pool):
    unusual = block(30 * MIB)
del unusual, pool
"""
    answer = trace(rig, body, {"FAKE_GPU_MALLOC_ROUTE": "private"}).succeeded().explain()
    assert answer["processes"][0]["devices"][0]["segments_without_driver_event_bytes"] == 30 * MIB
    assert "no recorded call to the driver" in answer["notes"][0]


def test_unknown_trace_entry_layout_falls_back_to_the_reports(rig, script):
    job = script(f"ctypes.CDLL('{PROGRAMS / 'libchanged_torch.so'}').UsePool()")
    answer = rig.trace("python", job).succeeded().explain()
    (note,) = answer["notes"]
    assert "a layout that we do not know" in note
    assert (answer["peak"]["live_bytes"], answer["peak"]["reserved_bytes"]) == (1024, 4 * MIB)


def test_pytorchs_own_recorders_still_work(rig):
    body = """
torch.cuda.memory._record_memory_history(stacks="python")
from torch.profiler import ProfilerActivity, profile
with profile(activities=[ProfilerActivity.CPU], profile_memory=True) as p:
    kept = block(MIB)
history = torch.cuda.memory._snapshot()["device_traces"][0]
assert [entry["action"] for entry in history[:2]] == ["segment_alloc", "alloc"]
assert sum(event.self_device_memory_usage for event in p.events()) == MIB
assert_ledger_matches()
"""
    trace(rig, body).succeeded()


def test_package_line_is_shown_under_the_users(rig):
    body = """
from transformers import GPT2Config, GPT2LMHeadModel
with torch.device("cuda"):
    model = GPT2LMHeadModel(GPT2Config(n_layer=4))
model(torch.zeros(32, 1024, dtype=torch.long, device="cuda"))
"""
    run = trace(rig, body)
    failure = run.explain()["failure"]
    assert failure["user_frame"]["source"].startswith("model(torch.zeros(32")
    assert "/transformers/" in failure["package_frame"]["file"]
    assert "\n  in transformers/" in run.stderr


def test_checkpointed_backward_leads_to_the_backward_call(rig):
    body = """
from torch.utils.checkpoint import checkpoint
def layer(x):
    if torch.is_grad_enabled():
        block(1 << 40)
    return x * 2
y = checkpoint(layer, torch.ones(4, device="cuda", requires_grad=True), use_reentrant=True)
y.sum().backward()
"""
    failure = trace(rig, body).explain()["failure"]
    sources = [frame["source"] for frame in failure["stack"]]
    assert (sources[1], sources[-1]) == ("block(1 << 40)", "y.sum().backward()")
    assert failure["fatal"] is True


def test_data_loader_workers_leave_no_traces(rig):
    body = """
model = torch.nn.Sequential(torch.nn.Conv2d(3, 8, 3), torch.nn.BatchNorm2d(8)).cuda()
for batch in torch.utils.data.DataLoader(torch.zeros(16, 3, 8, 8), batch_size=4, num_workers=2):
    model(batch.cuda()).sum().backward()
assert_ledger_matches()
"""
    assert len(trace(rig, body).succeeded().traces) == 1


@pytest.mark.parametrize("env", [{"VRAMTRACE_DISABLE": "1"}, {"FAKE_GPU_DEVICES": "0"}])
def test_nothing_is_recorded_when_disabled_or_without_a_gpu(rig, env):
    body = """
weight = torch.ones(3, device="cuda" if torch.cuda.is_available() else "cpu", requires_grad=True)
weight.sum().backward()
"""
    run = trace(rig, body, env).succeeded()
    assert not run.folder.exists() and "no process was recorded" in run.stderr


@pytest.mark.parametrize("environment", ["torch-2.10", "torch-2.11", "torch-2.16"])
def test_the_size_that_pytorch_gives_a_free_is_its_blocks(rig, stock, environment):
    """The recorder takes it on trust, so as not to look the block up."""
    rig.python = python_of(environment)
    body = """
side = torch.cuda.Stream()
for size in (1, 513, 3 << 20, (11 << 20) + 1):
    block(size)
    block(size).record_stream(side)
block(1)
torch.cuda.empty_cache()
"""
    sizes, freed = {}, 0
    for kind, _, origin, address, size, *_ in stock.events(trace(rig, body).succeeded().traces[0]):
        if origin.layer == stock.pb.POOL and kind == stock.pb.ALLOC:
            sizes[address] = size
        elif origin.layer == stock.pb.POOL and kind == stock.pb.FREE:
            assert size == sizes.pop(address)
            freed += 1
    assert freed == 9
