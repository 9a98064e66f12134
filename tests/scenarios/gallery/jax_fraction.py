import jax.numpy as jnp

shards = [jnp.empty(25 << 20).block_until_ready() for _ in range(8)]  # blamed
