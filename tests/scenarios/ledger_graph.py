"""Captures a CUDA graph, whose blocks come from a private pool, and checks the ledger."""

import torch

from probe import assert_ledger_matches
from self_report import report

x = torch.ones(1 << 22, device="cuda")
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    y = (x + 1) * 2
assert_ledger_matches()
graph.replay()
del graph, y
torch.cuda.empty_cache()
assert_ledger_matches()
report(comparisons=2)
