import ctypes

import torch
from models import batch, mlp, train_step

driver, index = ctypes.CDLL("libcuda.so.1"), ctypes.c_uint64()
model = mlp()
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
for _ in range(4):
    train_step(model, optimizer, batch(16384))
assert driver.cuMemAlloc_v2(ctypes.byref(index), ctypes.c_size_t(500 << 20)) == 0  # blamed
