"""What the gallery's jobs train. docs/testing.md says how their comments are read."""

import torch
from torch import nn


def mlp(width=1024, depth=4, outputs=None):
    layers = [part for _ in range(depth) for part in (nn.Linear(width, width), nn.ReLU())]
    return nn.Sequential(*layers, nn.Linear(width, outputs or width)).cuda()


def batch(rows, width=1024):
    return torch.randn(rows, width, device="cuda")


def train_step(model, optimizer, x):
    optimizer.zero_grad()
    model(x).square().mean().backward()
    optimizer.step()
