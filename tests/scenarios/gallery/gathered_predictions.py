import torch
from models import batch, mlp

model = mlp(outputs=8192)
predictions = []
with torch.no_grad():
    for _ in range(50):
        x = batch(1024)
        scores = model(x)  # blamed
        predictions.append(scores)  # fix: predictions.append(scores[:, :8].cpu())
