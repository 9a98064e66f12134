"""A memory bank that fills for most of the run, and then levels off."""

import collections

import torch
from models import batch, mlp, train_step

model = mlp()
optimizer = torch.optim.AdamW(model.parameters())
bank = collections.deque(maxlen=50)
for _ in range(60):
    x = batch(1024)
    train_step(model, optimizer, x)
    bank.append(x)
