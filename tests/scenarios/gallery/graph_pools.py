import torch
from models import batch

x = batch(16384)
graphs, pool = [], None  # fix: graphs, pool = [], torch.cuda.graph_pool_handle()
for scale in range(12):
    graphs.append(torch.cuda.CUDAGraph())
    with torch.cuda.graph(graphs[-1], pool=pool):
        (x * scale + 1).sum()  # blamed
