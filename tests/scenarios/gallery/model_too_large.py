import torch
from torch import nn

dtype = torch.float32  # fix: dtype = torch.bfloat16
layers = [nn.Linear(4096, 4096, device="cuda", dtype=dtype) for _ in range(24)]  # blamed
