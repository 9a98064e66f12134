"""The walk of Python's heap: what it names, and that it leaves the job alone."""

import json

import pytest

from support.rig import MIB, ROOT, ask, python_of

PREAMBLE = """
import gc, sys, threading, torch, vramtrace
def mib(n): return torch.empty(n << 20, dtype=torch.uint8, device="cuda")
def fail():
    try: mib(1 << 20)
    except torch.OutOfMemoryError: pass
"""
PYTORCHS = ["torch-2.10", "torch-2.11", "torch-2.16"]


@pytest.fixture(autouse=True)
def package(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "python"))


def trace(rig, body, environment="torch-2.11", preamble=PREAMBLE):
    (rig.work / "job.py").write_text(preamble + body)
    return rig.trace(python_of(environment), "job.py")


def names_by_size(groups):
    def name(holder):
        return holder["path"] + (f" in {holder['function']}" if holder["function"] else "")

    return {
        each["bytes"] // MIB: sorted(map(name, [each, *each["also"]]))
        for each in groups
        if each["bytes"] >= MIB
    }


def walks_in(run, stock):
    return [walk for batch in stock.batches(*run.traces) for walk in batch.walks]


EVERY_PLACE = """
import functools, store
history = {"train": [mib(1), mib(1)], "val": [mib(1) for _ in range(3)]}
first = second = mib(4)
store.cache[7] = mib(5)
def make_hook(seen): return lambda *_: seen
net = torch.nn.Linear(1, 1)
net.register_forward_hook(make_hook(mib(6)))
def raises(batch): raise ValueError
try: raises(mib(7))
except ValueError as error: saved = error
class Slotted: __slots__ = ("part",)
box = Slotted(); box.part = mib(8)[5:]
weight = torch.ones(1, device="cuda", requires_grad=True)
loss = (mib(9) * weight).sum()
bound = functools.partial(print, mib(10))
started = threading.Event()
def worker():
    theirs = mib(11); started.set(); threading.Event().wait()
threading.Thread(target=worker, daemon=True).start(); started.wait()
def step(argument):
    local = mib(13)
    (lambda: argument)
    mib(1 << 20)
step(mib(12))
"""


@pytest.mark.parametrize("environment", PYTORCHS)
def test_every_place_that_can_hold_a_tensor(rig, environment):
    (rig.work / "store.py").write_text("cache = {}")
    assert names_by_size(trace(rig, EVERY_PLACE, environment).explain()["held_by"]) == {
        2: ["history['train'][*]"],
        3: ["history['val'][*]"],
        4: ["first", "second"],
        5: ["store.cache[*]"],
        6: ["net._forward_hooks[*].<closure>.seen"],
        7: ["saved"],
        8: ["box.part"],
        9: ["loss"],
        10: ["bound.args[*]"],
        11: ["theirs in worker"],
        12: ["argument in step"],
        13: ["local in step"],
    }


@pytest.mark.parametrize("environment", PYTORCHS)
def test_it_runs_none_of_the_jobs_code_and_keeps_nothing_alive(rig, environment):
    job = """
import warnings, weakref
warnings.simplefilter("error")
calls = []
def spy(*_, **__): calls.append(sys._getframe(1).f_code.co_name); raise AttributeError
class Meta(type): __getattr__ = __instancecheck__ = spy
class Hostile(metaclass=Meta):
    __getattr__ = __repr__ = __len__ = __iter__ = __eq__ = spy
    __class__ = __dict__ = property(spy)
    __hash__ = object.__hash__
class Mapping(dict): items = keys = __getitem__ = __iter__ = spy
class Wrapped(torch.Tensor):
    grad = grad_fn = property(spy)
    __torch_function__ = classmethod(spy)
class Garbage: __del__ = lambda _: calls.append("finalizer")

hostile = Hostile(); hostile.inner = Mapping({Hostile(): mib(1), "b": mib(2).as_subclass(Wrapped)})
with torch.autograd.graph.saved_tensors_hooks(lambda x: [x], spy):
    loss = (mib(3) * torch.ones(1, device="cuda", requires_grad=True)).sum()
def main():
    local = mib(4); seen = weakref.ref(local)
    garbage = Garbage(); garbage.self = garbage; del garbage
    before = torch.cuda.memory_stats()
    gc.set_threshold(1); vramtrace._marks._walk(); early = calls[:]; gc.set_threshold(700)
    assert torch.cuda.memory_stats() == before and gc.isenabled()
    del local
    assert seen() is None and set(calls) <= {"finalizer"}, calls
main()
"""
    run = trace(rig, job, environment).succeeded()
    assert names_by_size(run.explain()["held_by"]) == {
        1: ["hostile.inner[*]"],
        2: ["hostile.inner['b']"],
        3: ["loss"],
        4: ["local in main"],
    }


@pytest.mark.parametrize("environment", PYTORCHS)
def test_the_jobs_requests_stay_the_same(rig, environment):
    job = """
torch.cuda.memory._record_memory_history(context=None)
layer = torch.nn.TransformerEncoderLayer(64, 2, device="cuda")
optimizer = torch.optim.AdamW(layer.parameters())
for _ in range(3):
    hidden = layer(torch.ones(99, 4, 64, device="cuda"))
    hidden.register_hook(lambda _: vramtrace.holders() and None)
    loss = (layer(hidden) + hidden).square().mean()
    vramtrace.holders(); loss.backward(); vramtrace.holders(); optimizer.step()
print([(e["action"], e["size"]) for e in torch.cuda.memory._snapshot()["device_traces"][0]])
"""
    traced = trace(rig, job, environment).succeeded().stdout
    plain = rig.run(python_of(environment), "job.py", folder=rig.work).succeeded().stdout
    assert traced == plain and traced.count("alloc") > 500


def test_many_caught_failures_get_few_walks_and_the_last_gets_one(rig, stock):
    run = trace(rig, "early = mib(1)\nfor _ in range(300): fail()\nlate = mib(2); mib(1 << 20)")
    assert 4 <= len(walks_in(run, stock)) <= 12
    assert names_by_size(run.explain()["held_by"]) == {1: ["early"], 2: ["late"]}


def test_a_heap_that_is_too_large_is_searched_in_part(rig):
    answer = trace(rig, "kept = mib(3); rows = [[] for _ in range(2_500_000)]; fail()").explain()
    assert names_by_size(answer["held_by"]) == {3: ["kept"]}
    assert any("too large to search" in note for note in answer["notes"])


def test_keys_that_could_be_secrets_are_left_out(rig):
    job = """
class Box: pass
secret = "hf_" + "aB3dE5fG7hI9jK1"
by_key = {secret: mib(1)}; box = Box(); setattr(box, "https://me:" + secret, mib(2)); fail()
"""
    run = trace(rig, job)
    assert names_by_size(run.explain()["held_by"]) == {1: ["by_key[*]"], 2: ["box...."]}
    assert "aB3dE5" not in json.dumps(ask("top", run.folder, "--by", "holder"))


@pytest.mark.parametrize(("environment", "package"), [("jax", "jax.numpy"), ("cupy", "cupy")])
def test_other_frameworks(rig, environment, package):
    job = f"""
import {package} as xp
def mib(n): return xp.zeros(n << 20, "uint8")
state = {{"layers": [mib(2), mib(3)]}}; view = mib(7)
getattr(view, "block_until_ready", int)()
getattr(mib(1 << 14), "block_until_ready", int)()
"""
    held_by = trace(rig, job, environment, preamble="").explain()["held_by"]
    assert names_by_size(held_by) == {5: ["state['layers'][*]"], 7: ["view"]}
