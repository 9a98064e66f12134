import torch
from models import batch, mlp

torch.cuda.set_per_process_memory_fraction(0.25)  # fix: pass
model = mlp()
model(batch(12000)).sum().backward()  # blamed
