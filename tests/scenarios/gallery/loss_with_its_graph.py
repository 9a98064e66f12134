from models import batch, mlp

model = mlp()
total = 0
for _ in range(100):
    x = batch(1024)
    loss = model(x).square().mean()  # blamed
    total += loss  # fix: total += loss.item()
