import torch
from models import batch, mlp

model = mlp()
features = torch.empty(0, 1024, device="cuda")
with torch.no_grad():
    for _ in range(80):
        new = model(batch(2048))
        features = torch.cat([features, new])  # blamed, fix: features = new.cpu()
