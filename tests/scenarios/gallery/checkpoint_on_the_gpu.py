import torch
from models import batch, mlp

model = mlp(2048, 7)
torch.save(model.state_dict(), "weights.pt")
state = torch.load("weights.pt")  # blamed, fix: state = torch.load("weights.pt", "cpu")
model.load_state_dict(state)
model(batch(16, 2048)).sum().backward()
