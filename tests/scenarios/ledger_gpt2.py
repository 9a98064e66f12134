"""Fine-tunes Hugging Face's GPT-2, and checks the ledger after each phase of each step."""

import random

import torch
from transformers import GPT2Config, GPT2LMHeadModel

from probe import assert_ledger_matches
from self_report import report

# The published architecture. Its weights would change no allocation, and need a download.
with torch.device("cuda"):
    model = GPT2LMHeadModel(GPT2Config())
optimizer = torch.optim.AdamW(model.parameters(), lr=5e-5)
lengths = random.Random(0)

STEPS = 12
for step in range(STEPS):
    tokens = torch.randint(50257, (4, lengths.randrange(16, 256))).cuda()
    with torch.autocast("cuda", torch.bfloat16, enabled=step % 2 == 1):
        loss = model(tokens, labels=tokens).loss
    assert_ledger_matches()
    loss.backward()
    assert_ledger_matches()
    torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    optimizer.step()
    optimizer.zero_grad()
    if step == STEPS // 2:
        torch.cuda.empty_cache()
    assert_ledger_matches()
report(comparisons=3 * STEPS)
