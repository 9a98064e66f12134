import jax
from models import batch, mlp

augmented = jax.numpy.ones((256, 256)).block_until_ready()
model = mlp()
model(batch(12000)).sum().backward()  # blamed
