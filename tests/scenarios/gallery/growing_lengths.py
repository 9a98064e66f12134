import torch
from models import batch, mlp

model = mlp(depth=6)
optimizer = torch.optim.AdamW(model.parameters())
for length in range(4096, 17000, 512):
    x = batch(length)
    loss = model(x).square().mean()
    loss.backward()  # blamed
    optimizer.step()
    optimizer.zero_grad()
