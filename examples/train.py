"""A training loop that runs out of memory with more than half of the GPU unused.

Now and then it keeps a sample of each layer's activations, for plotting. On a short batch those
samples land in the spare ends of the buffers that PyTorch cached for a long one. From then on the
buffers can neither hold a long batch nor be given back. Batch sizes follow the GPU's free memory,
so the job fails in the same way on any card.
"""

import torch
from torch import nn

WIDTH = 256
SEQUENCE_LENGTHS = [160, 152, 160, 148, 144, 160, 156]


class Model(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(WIDTH, WIDTH) for _ in range(12))
        self.samples: list[torch.Tensor] = []

    def forward(self, x: torch.Tensor, keep_samples: bool) -> torch.Tensor:
        for layer in self.layers:
            x = layer(x).relu_()
            if keep_samples:
                self.samples.append(x[::16].detach().clone())
        return x


def main() -> None:
    model = Model().cuda()
    optimizer = torch.optim.AdamW(model.parameters())
    batch_size = torch.cuda.mem_get_info()[0] // (20 * max(SEQUENCE_LENGTHS) * WIDTH * 4)

    for step, length in enumerate(SEQUENCE_LENGTHS):
        tokens = torch.randn(batch_size * length, WIDTH, device="cuda")
        model(tokens, keep_samples=step == 3).mean().backward()
        optimizer.step()
        optimizer.zero_grad()
        del tokens
        print(f"step {step}: sequence length {length}", flush=True)


if __name__ == "__main__":
    main()
