#!/usr/bin/env python3
"""Time the workloads of ../models.tfc on PyTorch.

    models.py cpu|cuda [WORKLOAD...]

Prints one JSON line per workload and peer, with `us` and `first_s` as in peers.py, and on a GPU `peak_mb`.
Each peer is PyTorch at its best: cuDNN, FlashAttention, FlexAttention, channels-last, fused optimizers and
CUDA graphs. Products of f32 stay f32.
"""

# Workloads read best as short lambdas.
# ruff: noqa: E731
# mypy: disable-error-code="import-not-found"

import json
import sys
from collections.abc import Callable, Sequence
from typing import Any

# This sets the environment, so it comes before PyTorch.
from peers import DEVICE, GPU, measure, size, torch_peers

# isort: split
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.attention.flex_attention import create_block_mask, flex_attention

Call = Callable[[], Any]
Peers = dict[str, Call]
Workload = Callable[[], Peers]
Update = Callable[[Sequence[Tensor]], Any]

HALF = torch.bfloat16 if GPU else torch.float32
torch.backends.cudnn.benchmark = True
torch.backends.cudnn.allow_tf32 = False
WORKLOADS: dict[str, Workload] = {}


def workload(fn: Workload) -> Workload:
    WORKLOADS[fn.__name__] = fn
    return fn


def normal(*shape: int, scale: float = 1.0, dtype: torch.dtype = HALF) -> Tensor:
    return (torch.randn(shape) * scale).to(dtype)


def weight(*shape: int) -> Tensor:
    return normal(*shape, scale=0.02).requires_grad_()


def graphed(call: Call) -> Call:
    """The same launches, replayed with no work on the host."""
    graph: list[torch.cuda.CUDAGraph] = []

    def replay() -> None:
        if not graph:
            side = torch.cuda.Stream()
            side.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(side):
                for _ in range(3):
                    call()
            torch.cuda.synchronize()
            graph.append(torch.cuda.CUDAGraph())
            with torch.cuda.graph(graph[0]):
                call()
        graph[0].replay()

    return replay


def with_graphs(peers: Peers) -> Peers:
    return peers | ({f"{name}+graph": graphed(call) for name, call in peers.items()} if GPU else {})


@workload
def matmul_gelu() -> Peers:
    n = size(4096, 1024)
    x, w, b = normal(2 * n, n), normal(n, n, scale=0.02), normal(n)
    fused = {"torch fused epilogue": lambda: torch._addmm_activation(b, x, w, use_gelu=True)}
    return torch_peers(lambda x, w, b: F.gelu(x @ w + b, approximate="tanh"), x, w, b) | fused


@workload
def swiglu() -> Peers:
    rows, d, h = size(8192, 512), size(2048, 512), size(5632, 1408)
    weights = normal(d, h, scale=0.02), normal(d, h, scale=0.02), normal(h, d, scale=0.02)
    return torch_peers(lambda x, a, b, c: (F.silu(x @ a) * (x @ b)) @ c, normal(rows, d), *weights)


def qkv(d: int) -> list[Tensor]:
    return [normal(*size((4, 16, 4096, d), (1, 8, 1024, d))) for _ in range(3)]


def on_each_backend(call: Call) -> Peers:
    def using(backend: SDPBackend) -> Call:
        def run() -> Any:
            with sdpa_kernel(backend):
                return call()

        return run

    backends = {"flash": SDPBackend.FLASH_ATTENTION} | ({"cudnn": SDPBackend.CUDNN_ATTENTION} if GPU else {})
    return {name: using(backend) for name, backend in backends.items()}


@workload
def attention_causal() -> Peers:
    q, k, v = qkv(128)
    return on_each_backend(lambda: F.scaled_dot_product_attention(q, k, v, is_causal=True))


@workload
def attention_grad() -> Peers:
    inputs = [x.requires_grad_() for x in qkv(64)]
    up = normal(*inputs[0].shape)
    return on_each_backend(
        lambda: torch.autograd.grad(F.scaled_dot_product_attention(*inputs, is_causal=True), inputs, up)
    )


@workload
def attention_window() -> Peers:
    q, k, v = qkv(64)
    mask = create_block_mask(lambda b, h, i, j: (j <= i) & (i - j < 512), None, None, q.shape[2], q.shape[2], DEVICE)
    flex = torch.compile(flex_attention, dynamic=False)
    return {"flex": lambda: flex(q, k, v, lambda s, b, h, i, j: 30 * torch.tanh(s / 30), mask)}


@workload
def attention_jagged() -> Peers:
    """PyTorch has no fused form without a softmax, so it pads. `flex softmax` does like work, and is only a guide."""
    rows, longest = size(256, 32), size(1024, 256)
    lengths = 1 + (torch.arange(rows) * 7919 % longest) ** 3 // longest**2
    starts, row = lengths.cumsum(0) - lengths, torch.repeat_interleave(lengths)
    count, steps = len(row), torch.arange(longest)
    places = torch.arange(count) - starts[row]
    q, k, v = (normal(count, 4, 128, scale=0.3) for _ in range(3))

    def padded(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        at, real = (starts[:, None] + steps).clamp(max=count - 1), (steps < lengths[:, None])[:, :, None, None]
        q, k, v = (torch.where(real, x[at], 0).transpose(1, 2) for x in (q, k, v))
        mixed = torch.where(steps <= steps[:, None], F.silu(q @ k.mT) / longest, 0) @ v
        return mixed.transpose(1, 2)[row, places]

    peers = torch_peers(padded, q, k, v)
    if GPU:
        same = lambda b, h, i, j: (j <= i) & (row[i] == row[j])
        mask = torch.compile(create_block_mask)(same, None, None, count, count, DEVICE)
        flex, heads = torch.compile(flex_attention, dynamic=False), [x.transpose(0, 1)[None] for x in (q, k, v)]
        peers["flex softmax"] = lambda: flex(*heads, block_mask=mask)
    return peers


def gradient_peers(loss: Call, inputs: list[Tensor], after: Update = lambda gradients: gradients) -> Peers:
    compiled = torch.compile(loss, dynamic=False)
    step = lambda f: lambda: after(torch.autograd.grad(f(), inputs))
    return {"torch": step(loss), "torch.compile": step(compiled)}


@workload
def linear_loss_grad() -> Peers:
    rows = size(16384, 256)
    x, w, labels = normal(rows, 768).requires_grad_(), weight(50304, 768), torch.randint(50257, (rows,))
    return gradient_peers(lambda: F.cross_entropy(F.linear(x, w), labels), [x, w])


def stepping(optimizer: torch.optim.Optimizer, params: list[Tensor], clip: float | None = None) -> Update:
    def after(gradients: Sequence[Tensor]) -> None:
        for p, g in zip(params, gradients):
            p.grad = g
        if clip:
            torch.nn.utils.clip_grad_norm_(params, clip)
        optimizer.step()

    return after


@workload
def gpt2_step() -> Peers:
    """Parameters and Adam's state are bf16 here, which moves fewer bytes than tfc's f32 master and state."""
    layers, d, vocabulary, batch, length = size((12, 768, 50304, 16, 1024), (4, 256, 2048, 4, 256))
    dense = lambda inputs, outputs: [weight(outputs, inputs), weight(outputs)]
    norm = lambda: [torch.ones(d, dtype=HALF).requires_grad_(), weight(d)]
    blocks = [[norm(), dense(d, 3 * d), dense(d, d), norm(), dense(d, 4 * d), dense(4 * d, d)] for _ in range(layers)]
    words, places, last = weight(vocabulary, d), weight(length, d), norm()
    params = [p for block in blocks for part in block for p in part] + [words, places, *last]
    tokens, labels = torch.randint(vocabulary, (2, batch, length))

    def loss() -> Tensor:
        x = F.embedding(tokens, words) + places
        for first, mix, out, second, up, down in blocks:
            q, k, v = F.linear(F.layer_norm(x, [d], *first), *mix).view(batch, length, 3, -1, 64).permute(2, 0, 3, 1, 4)
            x = x + F.linear(F.scaled_dot_product_attention(q, k, v, is_causal=True).transpose(1, 2).flatten(2), *out)
            x = x + F.linear(F.gelu(F.linear(F.layer_norm(x, [d], *second), *up), approximate="tanh"), *down)
        return F.cross_entropy(F.linear(F.layer_norm(x, [d], *last), words).flatten(0, 1), labels.flatten())

    return gradient_peers(
        loss, params, stepping(torch.optim.AdamW(params, 3e-4, weight_decay=0.1, fused=True), params, 1.0)
    )


@workload
def decode() -> Peers:
    layers, d, hidden, heads, groups, vocabulary = size((16, 2048, 8192, 32, 8, 128256), (30, 576, 1536, 9, 3, 49152))
    matrix = lambda *shape: normal(*shape, scale=0.02, dtype=torch.bfloat16)
    shapes = (
        ((heads + 2 * groups) * 64, d),
        (d, d),
        (2 * hidden, d),
        (d, hidden),
        (groups, 1024, 64),
        (groups, 1024, 64),
    )
    blocks, words = [[matrix(*shape) for shape in shapes] for _ in range(layers)], matrix(vocabulary, d)
    scaled = lambda x: (x * torch.rsqrt(x.float().square().mean() + 1e-5)).bfloat16()
    rates, places = 10000 ** (torch.arange(32) / -32), torch.arange(1024)

    def f(token: Tensor, place: Tensor) -> Tensor:
        angle = place * rates
        c, s = angle.cos(), angle.sin()
        turned = lambda x: torch.cat([x[:, :32] * c - x[:, 32:] * s, x[:, 32:] * c + x[:, :32] * s], 1).bfloat16()
        x = words[token]
        for mix, out, up, down, keys, values in blocks:
            parts = F.linear(scaled(x), mix).view(-1, 64)
            keys[:, place], values[:, place] = turned(parts[heads:-groups])[:, None], parts[-groups:, None]
            scores = turned(parts[:heads]).view(groups, -1, 64) @ keys.mT / 8
            mixed = torch.where(places <= place, scores, -torch.inf).softmax(-1) @ values
            x = x + F.linear(mixed.view(1, -1), out)
            both = F.linear(scaled(x), up)
            x = x + F.linear(F.silu(both[:, :hidden]) * both[:, hidden:], down)
        return F.linear(scaled(x), words).argmax()

    inputs = torch.tensor([17]), torch.tensor([1000])
    tuned = torch.compile(f, dynamic=False, options={"coordinate_descent_tuning": GPU})
    return with_graphs({"torch": lambda: f(*inputs), "torch.compile": lambda: tuned(*inputs)})


def channels_last(x: Tensor) -> Tensor:
    return x.detach().contiguous(memory_format=torch.channels_last)


def conv3x3_inputs() -> list[Tensor]:
    return [normal(size(128, 4), 128, 56, 56), normal(128, 128, 3, 3, scale=0.03), normal(128)]


def conv_relu(x: Tensor, w: Tensor, b: Tensor) -> Tensor:
    return F.conv2d(x, w, b, padding=1).relu()


@workload
def conv3x3() -> Peers:
    last = {f"{name} channels-last": call for name, call in conv3x3_last().items()}
    return torch_peers(conv_relu, *conv3x3_inputs()) | last


@workload
def conv3x3_last() -> Peers:
    x, w, b = conv3x3_inputs()
    inputs = channels_last(x), channels_last(w), b
    peers = torch_peers(conv_relu, *inputs)
    if GPU:
        peers["cudnn fused"] = lambda: torch.cudnn_convolution_relu(*inputs, (1, 1), (1, 1), (1, 1), 1)
    return peers


def resnet18(filters: list[list[Tensor]], x: Tensor, norm: Callable[[Tensor], Tensor]) -> Tensor:
    x = F.max_pool2d(norm(F.conv2d(x, filters[0][0], stride=2, padding=3)).relu(), 3, 2, 1)
    for first, second, *across in filters[1:]:
        y = norm(F.conv2d(norm(F.conv2d(x, first, stride=2 if across else 1, padding=1)).relu(), second, padding=1))
        x = (y + (norm(F.conv2d(x, across[0], stride=2)) if across else x)).relu()
    return x.mean((2, 3))


def resnet18_filters() -> list[list[Tensor]]:
    widths, one = [64, 64, 64, 128, 128, 256, 256, 512, 512], lambda *shape: channels_last(weight(*shape))
    blocks = [
        [one(b, a, 3, 3), one(b, b, 3, 3)] + ([one(b, a, 1, 1)] if a != b else []) for a, b in zip(widths, widths[1:])
    ]
    return [[one(64, 3, 7, 7)], *blocks]


@workload
def resnet_infer() -> Peers:
    filters = resnet18_filters()
    return with_graphs(
        torch_peers(lambda x: resnet18(filters, x, lambda y: y), channels_last(normal(size(64, 1), 3, 224, 224)))
    )


@workload
def resnet_step() -> Peers:
    filters, batch = resnet18_filters(), size(128, 8)
    params = [p.requires_grad_() for block in filters for p in block]
    x, labels = channels_last(normal(batch, 3, 224, 224)), torch.randint(512, (batch,))
    loss = lambda: F.cross_entropy(resnet18(filters, x, lambda y: F.batch_norm(y, None, None, training=True)), labels)
    return gradient_peers(loss, params, stepping(torch.optim.SGD(params, 0.01, 0.9, fused=True), params))


@workload
def embedding_step() -> Peers:
    rows, bags = size(20000000, 2000000), size(16384, 2048)
    table, want = torch.randn(rows, 64, requires_grad=True), torch.randn(bags, 64)
    ids, offsets = torch.randint(rows, (bags * 20,)), torch.arange(bags) * 20
    after = stepping(torch.optim.SGD([table], 0.1), [table])
    loss = lambda: F.mse_loss(F.embedding_bag(ids, table, offsets, mode="sum", sparse=True), want)
    return {"torch sparse": lambda: after(torch.autograd.grad(loss(), [table]))}


@workload
def lstm_grad() -> Peers:
    batch, d = size(64, 16), size(512, 128)
    lstm, x = torch.nn.LSTM(d, d, bias=False), torch.randn(100, batch, d)
    return with_graphs({"torch": lambda: torch.autograd.grad(lstm(x)[0].sum(), list(lstm.parameters()))})


def main() -> None:
    for name in sys.argv[2:] or WORKLOADS:
        torch.compiler.reset()
        with torch.device(DEVICE):  # only while the inputs are made, since it slows each op
            peers = WORKLOADS[name]()
        for peer, call in peers.items():
            row: dict[str, Any] = {"workload": name, "peer": peer}
            try:
                if GPU:
                    torch.cuda.reset_peak_memory_stats()
                first, seconds = measure(peer, call)
                row |= {"us": round(seconds * 1e6, 1), "first_s": round(first, 2)}
                if GPU:
                    row["peak_mb"] = torch.cuda.max_memory_allocated() >> 20
            except Exception as error:  # one peer's gap must not hide the others' figures
                row["error"] = repr(error)[:160]
            print(json.dumps(row), flush=True)


if __name__ == "__main__":
    main()
