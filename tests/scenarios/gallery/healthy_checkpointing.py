import random

import torch
from models import batch, mlp
from torch.utils.checkpoint import checkpoint_sequential

model = mlp(depth=12)
optimizer = torch.optim.AdamW(model.parameters())
lengths = random.Random(0)
for step in range(40):
    x = batch(lengths.randrange(1024, 8192)).requires_grad_()
    checkpoint_sequential(model, 4, x, use_reentrant=step < 20).sum().backward()
    optimizer.step()
    optimizer.zero_grad()
