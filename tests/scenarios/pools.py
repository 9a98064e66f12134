"""The same few operations on each framework's pool, with its own counters under our names."""

import time


class TensorFlow:
    name = "TensorFlow"

    def __init__(self):
        import tensorflow as tf

        self.tf = tf
        self.block(4)

    def block(self, size):
        with self.tf.device("GPU:0"):
            return self.tf.fill([size // 4], 1.0)

    def work(self):
        tf = self.tf
        weights = [tf.Variable(tf.ones([256, 256])) for _ in range(8)]

        @tf.function
        def step(x):
            with tf.GradientTape() as tape:
                loss = tf.add_n([tf.reduce_sum(tf.tanh(x @ w) @ w) for w in weights])
            for weight, gradient in zip(weights, tape.gradient(loss, weights), strict=True):
                weight.assign_sub(0.01 * gradient)

        for i in range(10):
            step(tf.ones([64 * (1 + i % 3), 256]))
        return weights

    def counters(self):
        self.tf.test.experimental.sync_devices()
        time.sleep(0.1)  # Its event thread frees what the stream has finished with.
        info = self.tf.config.experimental.get_memory_info("GPU:0")
        return {"end allocated": info["current"], "peak allocated": info["peak"]}


class Jax:
    name = "JAX"

    def __init__(self):
        import jax

        self.jax, self.device = jax, jax.devices("cuda")[0]
        self.block(4)

    def block(self, size):
        return self.jax.numpy.empty(size // 4).block_until_ready()

    def work(self):
        jax = self.jax

        @jax.jit
        def step(weights, x):
            gradients = jax.grad(lambda ws: sum(jax.numpy.tanh(x * w).sum() for w in ws))(weights)
            return [w - 0.01 * g for w, g in zip(weights, gradients, strict=True)]

        weights = [jax.numpy.ones((256, 256)) for _ in range(8)]
        for _ in range(10):
            weights = step(weights, jax.numpy.ones((256, 256)))
        return jax.block_until_ready(weights)

    def counters(self):
        time.sleep(0.2)  # Buffers are freed by a callback thread.
        stats = self.device.memory_stats()
        return {
            "end allocated": stats["bytes_in_use"],
            "peak allocated": stats["peak_bytes_in_use"],
            "end reserved": stats["pool_bytes"],
            "peak reserved": stats["peak_pool_bytes"],
            "end limit": stats["bytes_limit"],
        }


class CuPy:
    name = "CuPy"

    def __init__(self):
        import cupy

        self.cupy, self.pool = cupy, cupy.get_default_memory_pool()

    def block(self, size):
        return self.cupy.empty(size, "uint8")

    def work(self):
        self.pool.free_all_blocks()
        with self.cupy.cuda.Stream():
            return self.cupy.zeros((1000, 1000)) * 2 + 1

    def counters(self):
        return {"end allocated": self.pool.used_bytes(), "end reserved": self.pool.total_bytes()}


class Rmm:
    name = "RMM"

    def __init__(self):
        import rmm

        self.rmm = rmm
        # RMM's own counters: one above the pool, and one between it and the driver.
        self.below = rmm.mr.StatisticsResourceAdaptor(rmm.mr.CudaMemoryResource())
        self.above = rmm.mr.StatisticsResourceAdaptor(self.resource(self.below))
        rmm.mr.set_current_device_resource(self.above)

    def resource(self, upstream):
        return self.rmm.mr.PoolMemoryResource(upstream, initial_pool_size=0)

    def block(self, size):
        # Its counter has the sizes as they were asked for, which its pool never sees.
        return self.rmm.DeviceBuffer(size=-(-size // 256) * 256)

    def work(self):
        buffer = self.block(1000)
        buffer.resize(1 << 20)
        return buffer

    def counters(self):
        above, below = self.above.allocation_counts, self.below.allocation_counts
        return {
            "end allocated": above.current_bytes,
            "peak allocated": above.peak_bytes,
            "end reserved": below.current_bytes,
            "peak reserved": below.peak_bytes,
        }


class RmmArena(Rmm):
    def resource(self, upstream):
        free, _ = self.rmm.mr.available_device_memory()
        return self.rmm.mr.ArenaMemoryResource(upstream, arena_size=int(free * 0.98) >> 21 << 21)


class TorchAsync:
    """Needs PYTORCH_CUDA_ALLOC_CONF=backend:cudaMallocAsync."""

    name = "cudaMallocAsync"

    def __init__(self):
        import torch

        self.torch = torch

    def block(self, size):
        return self.torch.empty(size, dtype=self.torch.uint8, device="cuda")

    def work(self):
        self.torch.cuda.empty_cache()
        return self.block(1000)

    def counters(self):
        self.torch.cuda.synchronize()
        stats = self.torch.cuda.memory_stats()
        return {
            "end reserved": stats["reserved_bytes.all.current"],
            "peak reserved": stats["reserved_bytes.all.peak"],
            "end allocated": stats["allocated_bytes.all.current"],
        }


class TensorFlowAsync(TensorFlow):
    """Needs TF_GPU_ALLOCATOR=cuda_malloc_async."""

    name = "cudaMallocAsync"

    def counters(self):
        return {"end allocated": super().counters()["end allocated"]}


POOLS = {
    "tensorflow": TensorFlow,
    "tensorflow_async": TensorFlowAsync,
    "jax": Jax,
    "cupy": CuPy,
    "rmm": Rmm,
    "rmm_arena": RmmArena,
    "torch_async": TorchAsync,
}
