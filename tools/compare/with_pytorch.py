#!/usr/bin/env python3
"""Compares with PyTorch: 100 steps of each optimizer and clipping, and the network functions with their gradients."""

import argparse
import subprocess
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from harness import Arrays, Verdict, command_line, run_script
from torch import nn

OPTIMIZERS: dict[str, Callable[..., torch.optim.Optimizer]] = {
    "adam": lambda p: torch.optim.Adam(p, lr=1e-3),
    "sgd": lambda p: torch.optim.SGD(p, lr=0.01, momentum=0.9),
    "rmsprop": lambda p: torch.optim.RMSprop(p, lr=1e-3, alpha=0.9),
}
CLIPPINGS: dict[str, Callable[..., object]] = {
    "none": lambda p: None,
    "value": lambda p: nn.utils.clip_grad_value_(p, 0.1),
    "norm": lambda p: [nn.utils.clip_grad_norm_(each, 0.1) for each in p],
    "global_norm": lambda p: nn.utils.clip_grad_norm_(p, 0.1),
}


def rotate_half(x: torch.Tensor, positions: torch.Tensor, base: float) -> torch.Tensor:
    """PyTorch has no rotary embedding, so this is the definition in its operations."""
    size = x.shape[-1]
    angles = positions[..., None] * base ** -(torch.arange(0, size, 2) / size)
    turned = torch.complex(*x.chunk(2, -1)) * torch.polar(torch.ones_like(angles), angles)
    return torch.cat([turned.real, turned.imag], -1)


# tfc's expression of a, b and c, PyTorch's function of them, and their shapes.
Comparison = tuple[str, Callable[..., torch.Tensor], list[tuple[int, ...]]]
FUNCTIONS: list[Comparison] = [
    ("conv2d(a, b, c, padding=1)", lambda *x: F.conv2d(*x, padding=1), [(3, 4, 9, 11), (5, 4, 3, 3), (5,)]),
    (
        "conv2d(a, b, c, (2, 3), (2, 0), (1, 2), 2)",
        lambda *x: F.conv2d(*x, (2, 3), (2, 0), (1, 2), 2),
        [(2, 6, 12, 13), (4, 3, 2, 3), (4,)],
    ),
    ("max_pool2d(a, 2)", lambda a: F.max_pool2d(a, 2), [(2, 3, 9, 8)]),
    ("max_pool2d(a, 3, 2, 1)", lambda a: F.max_pool2d(a, 3, 2, 1), [(2, 3, 9, 8)]),
    ("avg_pool2d(a, (2, 3), 1, 1)", lambda a: F.avg_pool2d(a, (2, 3), 1, 1), [(2, 3, 9, 8)]),
    ("linear(a, b, c)", F.linear, [(2, 7, 33), (9, 33), (9,)]),
    ("layer_norm(a, b, c)", lambda a, b, c: F.layer_norm(a, [65], b, c), [(7, 65), (65,), (65,)]),
    ("softmax(a, 0) + log_softmax(a)", lambda a: a.softmax(0) + a.log_softmax(-1), [(7, 65)]),
    ("gelu(a) + gelu(a, 'tanh')", lambda a: F.gelu(a) + F.gelu(a, approximate="tanh"), [(99,)]),
    ("silu(a) + relu(a)", lambda a: F.silu(a) + F.relu(a), [(99,)]),
    (
        "attention(a, b, c, causal=True)",
        lambda *x: F.scaled_dot_product_attention(*x, is_causal=True),
        [(2, 3, 17, 8), (2, 3, 17, 8), (2, 3, 17, 5)],
    ),
    ("einsum('bij,kj,k->ib', a, b, c)", lambda *x: torch.einsum("bij,kj,k->ib", *x), [(2, 3, 4), (5, 4), (5,)]),
    ("l1_loss(a, b) + huber_loss(a, b)", lambda *x: F.l1_loss(*x) + F.huber_loss(*x), [(7, 9), (7, 9)]),
    ("cross_entropy(a, softmax(b))", lambda a, b: F.cross_entropy(a, b.softmax(-1)), [(7, 9), (7, 9)]),
    ("bce_with_logits(a, b)", F.binary_cross_entropy_with_logits, [(7, 9), (7, 9)]),
    (
        "batch_norm(a, None, None, b, c, True)",
        lambda a, b, c: F.batch_norm(a, None, None, b, c, True),
        [(3, 4, 5, 6), (4,), (4,)],
    ),
    (
        "batch_norm(a, arange(4.0), arange(1.0, 5), b, c)",
        lambda a, b, c: F.batch_norm(a, torch.arange(4.0), torch.arange(1.0, 5), b, c),
        [(7, 4), (4,), (4,)],
    ),
    ("group_norm(a, 3, b, c)", lambda a, b, c: F.group_norm(a, 3, b, c), [(2, 6, 5, 7), (6,), (6,)]),
    ("rms_norm(a, b, 0.1)", lambda a, b: F.rms_norm(a, [65], b, 0.1), [(7, 65), (65,)]),
    ("rms_norm(a / 3000, b)", lambda a, b: F.rms_norm(a / 3000, [65], b), [(7, 65), (65,)]),
    ("rotary(a, arange(9)) * b", lambda a, b: rotate_half(a, torch.arange(9), 10000) * b, [(2, 3, 9, 16), (16,)]),
    ("rotary(a, b, 50) * c", lambda a, b, c: rotate_half(a, b, 50) * c, [(9, 3, 8), (9, 1), (8,)]),
    ("logsumexp(30 * a, (0, 2), True)", lambda a: (30 * a).logsumexp((0, 2), True), [(5, 3, 9)]),
    (
        "cross_entropy(a, arange(7) % 3, 'mean', 1, 0.2)",
        lambda a: F.cross_entropy(a, torch.arange(7) % 3, ignore_index=1, label_smoothing=0.2),
        [(7, 9)],
    ),
    (
        "cross_entropy(a, exp(b), label_smoothing=0.2)",
        lambda a, b: F.cross_entropy(a, b.exp(), label_smoothing=0.2),
        [(7, 9), (7, 9)],
    ),
    ("embedding(arange(9) % 5, a, -2)", lambda a: F.embedding(torch.arange(9) % 5, a, -2), [(5, 3)]),
    ("einsum('ij,kl,jk->il', a, b, c)", lambda *x: torch.einsum("ij,kl,jk->il", *x), [(9, 2), (8, 3), (2, 8)]),
]
RESIZINGS: list[dict[str, Any]] = [
    {"size": (13, 5)},
    {"scale_factor": (3, 0.7)},
    {"size": (13, 5), "mode": "bilinear"},
    {"size": (4, 19), "mode": "bilinear", "align_corners": True},
    {"scale_factor": (1.7, 0.5), "mode": "bilinear"},
    {"scale_factor": 2, "mode": "bilinear", "align_corners": True},
]
FUNCTIONS += [(f"resize(a, **{how})", partial(F.interpolate, **how), [(2, 3, 7, 11)]) for how in RESIZINGS]


def follow(run: str, recorded: Arrays, verdict: Verdict) -> None:
    """Repeats one run of trajectories.cpp."""
    block = nn.ModuleDict({"linear": nn.Linear(8, 8), "norm": nn.LayerNorm(8)})
    net = nn.ModuleDict({"input": nn.Linear(5, 8), "block": block, "output": nn.Linear(8, 3)})
    layers = nn.Sequential(net["input"], nn.Tanh(), *block.values(), nn.Tanh(), net["output"])
    net.load_state_dict({name: torch.tensor(recorded[f"{run}/{name}"][0]) for name in net.state_dict()})
    rule, clipping = run.split("/")
    optimizer = OPTIMIZERS[rule](net.parameters())
    for step in range(100):
        block.requires_grad_(not 30 <= step < 60)
        optimizer.zero_grad()
        F.cross_entropy(layers(torch.tensor(recorded["x"][step])), torch.tensor(recorded["y"][step])).backward()
        trained = [p for p in net.parameters() if p.requires_grad]
        CLIPPINGS[clipping](trained)
        for p in trained:
            p.data *= 1 - optimizer.defaults["lr"] * 0.01
        optimizer.step()
        for name, value in net.state_dict().items():
            verdict.compare(run, recorded[f"{run}/{name}"][step + 1], value)


def compare_optimizers(options: argparse.Namespace, verdict: Verdict) -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "trajectories.npz")
        subprocess.run([options.build.resolve() / "tfc-trajectories", options.device, path], check=True)
        recorded = dict(np.load(path))
    for rule in OPTIMIZERS:
        for clipping in CLIPPINGS:
            follow(f"{rule}/{clipping}", recorded, verdict)


def compare_sparse_steps(options: argparse.Namespace, verdict: Verdict) -> None:
    rules: dict[str, Callable[..., torch.optim.Optimizer]] = {
        "sgd(p, lr=0.1)": partial(torch.optim.SGD, lr=0.1),
        "adagrad(p, lr=0.1)": partial(torch.optim.Adagrad, lr=0.1),
        "adam(p, lr=0.01, sparse=True)": partial(torch.optim.SparseAdam, lr=0.01),
    }
    start, ids, targets = torch.randn(300, 5), torch.randint(300, (100, 40)), torch.randn(100, 40, 5)
    for ours, theirs in rules.items():
        code = f"""
p = [variable(x["start"])]
optimizer = {ours}
step = jit(lambda ids, target: optimizer.step(sum((p[0][ids] - target) ** 2)))
for ids, target in zip(x["ids"], x["targets"]):
    step(ids, target)
y["table"] = p[0]
"""
        got = run_script(options, code, {"start": start.numpy(), "ids": ids.numpy(), "targets": targets.numpy()})
        table = start.clone().requires_grad_()
        optimizer = theirs([table])
        for batch, target in zip(ids, targets, strict=True):
            optimizer.zero_grad()
            (F.embedding(batch, table, sparse=True) - target).square().sum().backward()
            optimizer.step()
        verdict.compare(f"rows by {ours}", got["table"], table.detach())


def compare_functions(options: argparse.Namespace, verdict: Verdict) -> None:
    for expression, peer, shapes in FUNCTIONS:
        x = {name: torch.randn(shape, requires_grad=True) for name, shape in zip("abc", shapes, strict=False)}
        names = ", ".join(x)
        code = f"f = lambda {names}: {expression}\ny['value'] = jit(f)(**x)\n"
        code += f"y['slopes'] = jit(grad(lambda *p: f(*p) ** 2, list(range(len(x)))))(*[x[k] for k in {list(x)}])"
        got = run_script(options, code, {name: value.detach().numpy() for name, value in x.items()})
        want = peer(*x.values())
        want.square().sum().backward()
        slopes = {f"slopes.{k}": value.grad for k, value in enumerate(x.values())}
        for key, theirs in ({"value": want.detach()} | slopes).items():
            scale = max(1.0, float(theirs.abs().max()))
            verdict.compare(expression, got[key] / scale, theirs / scale)


def compare_running_statistics(options: argparse.Namespace, verdict: Verdict) -> None:
    code = """
y["mean"], y["var"] = variable(zeros([3])), variable(ones([3]))
train = lambda batch: batch_norm(batch, y["mean"], y["var"], training=True, momentum=0.3)
for step, batch in zip([train, jit(train)] * 5, x["batches"]):
    step(batch)
"""
    batches = 2 * torch.randn(10, 4, 3, 5) + 1
    got = run_script(options, code, {"batches": batches.numpy()})
    mean, var = torch.zeros(3), torch.ones(3)
    for batch in batches:
        F.batch_norm(batch, mean, var, training=True, momentum=0.3)
    verdict.compare("batch_norm's running statistics", [got["mean"], got["var"]], torch.stack([mean, var]))


def compare_nearest_pixels(options: argparse.Namespace, verdict: Verdict) -> None:
    """Rounding decides which pixel is the nearest, so this tries every pair of sizes up to 100."""
    code = """
sizes = range(1, 101)
rows = [resize(arange(old, f32)[None, None], new)[0, 0].tolist() for old in sizes for new in sizes]
y["pixels"] = array([pixel for row in rows for pixel in row])
"""
    sizes = range(1, 101)
    rows = [F.interpolate(torch.arange(float(old))[None, None], new)[0, 0] for old in sizes for new in sizes]
    verdict.compare("resize's nearest pixels", run_script(options, code, {})["pixels"], torch.cat(rows))


def compare_draws(options: argparse.Namespace, verdict: Verdict) -> None:
    """The generators differ, so the error is how far a count lies beyond five standard deviations of its mean."""
    logits, draws = 2 * torch.randn(50), 1_000_000
    code = f"y['counts'] = bincount(categorical(broadcast_to(x['logits'], [{draws}, 50]), 0), length=50)"
    counts = run_script(options, code, {"logits": logits.numpy()})["counts"]
    binomial = torch.distributions.Binomial(draws, torch.distributions.Categorical(logits=logits).probs)
    deviations = (torch.tensor(counts) - binomial.mean).abs() / binomial.stddev
    verdict.compare("categorical", (deviations.max() - 5).clamp(min=0), 0)


def main() -> None:
    options = command_line(__doc__).parse_args()
    torch.manual_seed(0)
    verdict = Verdict(1e-5)
    compare_optimizers(options, verdict)
    compare_sparse_steps(options, verdict)
    compare_functions(options, verdict)
    compare_running_statistics(options, verdict)
    compare_nearest_pixels(options, verdict)
    compare_draws(options, verdict)
    verdict.exit()


if __name__ == "__main__":
    main()
