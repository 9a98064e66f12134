import torch
from models import batch, mlp


class Result:
    def __init__(self, output):
        self.output = output
        self.report = lambda: self.output.mean()  # fix: pass


model = mlp()
with torch.no_grad():
    for step in range(3000):
        x = batch(64 if step < 2000 else 4096)
        Result(model(x))  # blamed
