from models import batch, mlp

model = mlp()
model(batch(12000)).sum().backward()  # blamed
