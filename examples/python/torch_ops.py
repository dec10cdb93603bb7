"""A PyTorch model with two ops from tfc, trained beside its pure PyTorch form.  python torch_ops.py [DEVICE]

The model reads a sequence of tokens with attention, and draws a picture of it from a few soft discs.
"""

import copy
import sys
from collections.abc import Callable

import torch

import tfc

DEVICE = sys.argv[1] if len(sys.argv) > 1 else "cuda" if torch.cuda.is_available() else "cpu"
SEQUENCES, HEADS, WIDTH, DISCS, SIZE = 8, 2, 32, 6, 24
Op = Callable[..., torch.Tensor]


@tfc.torch_op
def attend(q: tfc.Tensor, k: tfc.Tensor, v: tfc.Tensor, offsets: tfc.Tensor) -> tfc.Tensor:
    """Causal attention within each sequence, on [tokens, heads, width]. Nothing is padded."""
    return tfc.attention(*(tfc.jagged(x, offsets) for x in (q, k, v)), causal=True).values  # type: ignore[attr-defined]


@tfc.torch_op
@tfc.script
def draw(discs: tfc.Tensor, size: int) -> tfc.Tensor:
    """Blends each picture's discs of (x, y, shade) front to back. A pixel stops once it is nearly opaque."""

    def pixel(picture: tfc.Tensor, i: tfc.Tensor, j: tfc.Tensor) -> tfc.Tensor | float:
        shade, clear = 0.0, 1.0
        for d in range(discs.shape[1]):
            if clear < 0.05:
                break
            dx, dy = j / size - discs[picture, d, 0], i / size - discs[picture, d, 1]
            cover = 0.9 * tfc.exp(-20 * (dx * dx + dy * dy))
            shade += clear * cover * discs[picture, d, 2]  # type: ignore[assignment]
            clear *= 1 - cover  # type: ignore[assignment]
        return shade

    return tfc.tabulate([discs.shape[0], size, size], pixel)


def attend_in_pytorch(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, offsets: torch.Tensor) -> torch.Tensor:
    sequences = zip(*(x.transpose(0, 1).split(offsets.diff().tolist(), 1) for x in (q, k, v)))
    attention = torch.nn.functional.scaled_dot_product_attention
    return torch.cat([attention(*sequence, is_causal=True) for sequence in sequences], 1).transpose(0, 1)


def draw_in_pytorch(discs: torch.Tensor, size: int) -> torch.Tensor:
    steps = torch.arange(size, device=discs.device) / size
    shade = torch.zeros(len(discs), size, size, device=discs.device)
    clear = torch.ones_like(shade)
    for x, y, own_shade in discs.permute(1, 2, 0)[..., None, None]:
        cover = 0.9 * torch.exp(-20 * ((steps - x) ** 2 + (steps[:, None] - y) ** 2)) * (clear >= 0.05)
        shade = shade + clear * cover * own_shade
        clear = clear * (1 - cover)
    return shade


class Model(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embedding = torch.nn.Embedding(50, 3 * HEADS * WIDTH)
        self.head = torch.nn.Linear(HEADS * WIDTH, 3 * DISCS)

    def forward(self, tokens: torch.Tensor, offsets: torch.Tensor, attend: Op, draw: Op) -> torch.Tensor:
        q, k, v = self.embedding(tokens).view(-1, 3, HEADS, WIDTH).unbind(1)
        last = attend(q, k, v, offsets)[offsets[1:] - 1].flatten(1)
        return draw(self.head(last).sigmoid().view(-1, DISCS, 3), SIZE)


def train(model: Model, attend: Op, draw: Op) -> list[float]:
    optimizer = torch.optim.SGD(model.parameters(), lr=5)
    losses = []
    for _ in range(30):
        loss = torch.nn.functional.mse_loss(model(tokens, offsets, attend, draw), pictures)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return losses


torch.manual_seed(0)
offsets = torch.cat([torch.zeros(1, dtype=torch.int64), torch.randint(1, 100, [SEQUENCES]).cumsum(0)]).to(DEVICE)
tokens = torch.randint(50, [int(offsets[-1])]).to(DEVICE)
pictures = draw_in_pytorch(torch.rand(SEQUENCES, DISCS, 3).to(DEVICE), SIZE)
start = Model().to(DEVICE)

pure = train(copy.deepcopy(start), attend_in_pytorch, draw_in_pytorch)
with_ops = train(copy.deepcopy(start), attend, draw)
print(f"loss from {pure[0]:.5f} to {pure[-1]:.5f} in PyTorch, and to {with_ops[-1]:.5f} with tfc's ops")
torch.testing.assert_close(with_ops, pure, rtol=1e-3, atol=0)
