import torch
from models import batch, mlp

model = mlp(2048, 17)
Optimizer = torch.optim.AdamW  # fix: Optimizer = torch.optim.Adafactor
optimizer = Optimizer(model.parameters())
for _ in range(3):
    model(batch(16, 2048)).sum().backward()
    optimizer.step()  # blamed
    optimizer.zero_grad()
