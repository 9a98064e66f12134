"""slow_leak.py STEPS: prints each step's number before it takes the step."""

import sys

import torch
from models import batch, mlp, train_step

model = mlp()
optimizer = torch.optim.AdamW(model.parameters())
examples = []
for step in range(int(sys.argv[1])):
    print(step, flush=True)
    x = batch(2048)  # blamed
    train_step(model, optimizer, x)
    examples.append(x)
