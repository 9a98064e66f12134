import jax
import jax.numpy as jnp

update = jax.jit(lambda state: jnp.tanh(state) * 2)
state, history = jnp.ones(4 << 20), []
for _ in range(60):
    noise = jnp.ones(1 << 20)
    state = update(state).block_until_ready()  # blamed
    history.append(state)  # fix: pass
