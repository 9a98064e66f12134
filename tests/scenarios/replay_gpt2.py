"""Trains GPT-2 with AdamW, and reports the sizes of its real tensors before the last zero_grad."""

import os
import random

import torch
from transformers import GPT2Config, GPT2LMHeadModel

from self_report import report

model = GPT2LMHeadModel(GPT2Config(n_layer=int(os.environ.get("LAYERS", "12")))).cuda()
optimizer = torch.optim.AdamW(model.parameters(), lr=5e-5)
lengths = random.Random(0)

for _ in range(8):
    optimizer.zero_grad()
    tokens = torch.zeros(4, lengths.randrange(16, 384), dtype=torch.long, device="cuda")
    loss = model(tokens, labels=tokens).loss
    loss.backward()
    optimizer.step()

states = [value for state in optimizer.state.values() for value in state.values()]
report(
    parameters=sum(each.nbytes for each in model.parameters()),
    gradients=sum(each.grad.nbytes for each in model.parameters()),
    optimizer_state=sum(each.nbytes for each in states if each.is_cuda),
    peak_reserved=torch.cuda.max_memory_reserved(),
)
os._exit(0)  # The trace ends with everything still live.
