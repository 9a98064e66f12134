"""Jobs for the bench. Each prints its figures as JSON."""

import argparse
import ctypes
import importlib
import json
import random
import resource
import sys
import threading
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

Step = Callable[[], object]
Facts = dict[str, float]
MIB = 1 << 20


def load(name: str) -> Any:
    """Each framework has an environment of its own."""
    return importlib.import_module(name)


def torch_step(model: Any, loss: Callable[[], Any]) -> Step:
    optimizer = load("torch").optim.AdamW(model.parameters())

    def step() -> None:
        optimizer.zero_grad()
        loss().backward()
        optimizer.step()

    return step


def gpt2() -> Step:
    torch, transformers = load("torch"), load("transformers")
    with torch.device("cuda"):
        model = transformers.GPT2LMHeadModel(transformers.GPT2Config())
    lengths = random.Random(0)

    def loss() -> Any:
        tokens = torch.zeros(4, lengths.randrange(16, 384), dtype=torch.long, device="cuda")
        return model(tokens, labels=tokens).loss

    return torch_step(model, loss)


def resnet() -> Step:
    torch, transformers = load("torch"), load("transformers")
    with torch.device("cuda"):
        model = transformers.ResNetModel(transformers.ResNetConfig())
    return torch_step(
        model, lambda: model(torch.randn(16, 3, 224, 224, device="cuda")).pooler_output.sum()
    )


def jax_perceptron() -> Step:
    jax = load("jax")
    weights = [jax.numpy.ones((512, 512)) for _ in range(8)]

    def loss(weights: list[Any], x: Any) -> Any:
        for weight in weights:
            x = jax.numpy.tanh(x * weight)
        return x.sum()

    update = jax.jit(
        lambda ws, x: jax.tree.map(lambda w, g: w - 0.01 * g, ws, jax.grad(loss)(ws, x))
    )

    def step() -> None:
        weights[:] = jax.block_until_ready(update(weights, jax.numpy.ones((512, 512))))

    return step


def cupy_stencil() -> Step:
    grid = load("cupy").zeros((2048, 2048))

    def step() -> None:
        grid[1:-1, 1:-1] = 0.25 * (
            grid[:-2, 1:-1] + grid[2:, 1:-1] + grid[1:-1, :-2] + grid[1:-1, 2:]
        )

    return step


def time_steps(step: Step, counts: Iterable[int]) -> None:
    """Prints the seconds that each run of steps takes."""
    for count in counts:
        start = time.perf_counter()
        for _ in range(count):
            step()
        if torch := sys.modules.get("torch"):
            torch.cuda.synchronize()
        print(time.perf_counter() - start, flush=True)


def threads(count: int, library: str) -> Facts:
    """Nanoseconds an event. Calls the allocator from C++, since the GIL admits one thread."""
    torch, pairs = load("torch"), 1_600_000
    (path,) = {
        line.split()[-1]
        for line in Path("/proc/self/maps").read_text().splitlines()
        if line.endswith("/libc10_cuda.so")
    }
    allocator = ctypes.c_void_p.in_dll(
        ctypes.CDLL(path), "_ZN3c104cuda20CUDACachingAllocator9allocatorE"
    )
    churn = ctypes.CDLL(library).Churn

    def work(device: int) -> None:
        torch.cuda.set_device(device)
        churn(allocator, pairs // count)

    for device in range(count):
        torch.empty(1, device=device)
    workers = [threading.Thread(target=work, args=[device]) for device in range(count)]
    start, start_of_cpu = time.perf_counter_ns(), time.process_time_ns()
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    return {
        "CPU": (time.process_time_ns() - start_of_cpu) / (2 * pairs),
        "elapsed": (time.perf_counter_ns() - start) / (2 * pairs),
    }


def block(size: int) -> Any:
    torch = sys.modules.get("torch") or load("torch")
    return torch.empty(size, dtype=torch.uint8, device="cuda")


def hoard(count: int) -> Facts:
    kept = [block(1 + i % 5000) for i in range(count)]
    for i in range(10 * count):  # Enough for checkpoints.
        kept[i * 7919 % count] = block(1 + i % 4999)
    return {"peak_mib": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024}


def growth_during(work: Callable[[int], object], count: int) -> Facts:
    def resident() -> int:
        """Without the pages of files, which the kernel may take back at any time."""
        _, pages, of_files, *_ = map(int, Path("/proc/self/statm").read_text().split())
        return (pages - of_files) * resource.getpagesize()

    block(1)
    before = resident()
    for number in range(count):
        work(number)
    return {"grown_mib": (resident() - before) / MIB}


def generated(count: int) -> Facts:
    """Code with a new file name each time, as torch.fx makes."""
    return growth_during(lambda i: eval(compile("block(1)", f"<code-{i}>", "eval")), count)


def block_at_end_of(path: int) -> Any:
    """Each number gives a stack of its own."""
    if path <= 1:
        return block(512)
    if path & 1:
        return block_at_end_of(path >> 1)
    return block_at_end_of(path >> 1)


def paths(count: int) -> Facts:
    return growth_during(block_at_end_of, count)


def streams(count: int) -> None:
    """One free in twenty waits on another stream."""
    generator, side = random.Random(0), load("torch").cuda.Stream()
    kept = [None] * 500
    for i in range(count):
        kept[generator.randrange(len(kept))] = tensor = block(generator.randrange(1, 1 << 18))
        if i % 20 == 0:
            tensor.record_stream(side)


def fail_beside(kept: list[Any]) -> None:
    """Asks for all that is free, in the pool and outside it, of which the pool's part is pinned."""
    cuda = load("torch").cuda
    unused = cuda.get_device_properties(0).total_memory - cuda.memory_allocated()
    kept.append(block(unused - 4 * MIB))


def pins(count: int) -> None:
    fail_beside([block(2048) for _ in range(2 * count)][::2])


def stacks(count: int) -> None:
    fail_beside([block_at_end_of(path) for path in range(count, 2 * count)][::2])


def recursion(depth: int) -> None:
    def descend(levels: int, kept: list[Any]) -> None:
        kept += [block(MIB), block(MIB)]
        return descend(levels - 1, kept) if levels else fail_beside_half(kept)

    def fail_beside_half(kept: list[Any]) -> None:
        del kept[::2]
        fail_beside(kept)

    sys.setrecursionlimit(depth + 100)
    descend(depth, [])


def segments(count: int) -> None:
    fail_beside([block(MIB) for _ in range(2 * count)][::2])


STEPS = {"gpt2": gpt2, "resnet": resnet, "jax": jax_perceptron, "cupy": cupy_stencil}
SHAPES = {
    job.__name__: job
    for job in (hoard, generated, paths, streams, pins, stacks, recursion, segments)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=[*STEPS, *SHAPES, "threads"])
    parser.add_argument("size", type=int, nargs="?", help="else steps come from standard input")
    parser.add_argument("--history", action="store_true", help="turn on PyTorch's recorder")
    parser.add_argument("--dump", help="where to save PyTorch's snapshot")
    parser.add_argument("--library", help="libpool_churn.so")
    options = parser.parse_args()

    if options.history or options.dump:
        load("torch").cuda.memory._record_memory_history(stacks="python")
    if options.job in STEPS:
        time_steps(STEPS[options.job](), [options.size] if options.size else map(int, sys.stdin))
    elif options.job in SHAPES:
        print(json.dumps(SHAPES[options.job](options.size)))
    else:
        print(json.dumps(threads(options.size, options.library)))
    if options.dump:
        load("torch").cuda.memory._dump_snapshot(options.dump)


if __name__ == "__main__":
    main()
