import torch
from models import batch, mlp, train_step

model = mlp(depth=12)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)


def evaluate():  # fix: @torch.no_grad()\ndef evaluate():
    return model(batch(32768)).mean().item()  # blamed


for _ in range(8):
    train_step(model, optimizer, batch(512))
evaluate()
