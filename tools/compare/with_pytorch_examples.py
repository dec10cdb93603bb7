#!/usr/bin/env python3
"""Compares examples/small_gpt.tfc and examples/hstu.cpp with the same models in PyTorch."""

import argparse
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import torch
from harness import ROOT, Verdict, command_line, run_script
from safetensors.torch import load_file
from torch.nn import functional

Weights = dict[str, torch.Tensor]

TRAINING = """
from small_gpt import new_weights, trainer
w = new_weights()
y["bytes"] = w["bytes"] * 1
for i, block in enumerate(w["blocks"]):
    y.update({f"{i}.{name}": matrix * 1 for name, matrix in block.items()})
step = trainer(w, x["text"])
y["losses"] = stack([step(starts) for starts in x["starts"]])
"""


def rotary(x: torch.Tensor) -> torch.Tensor:
    length, half = x.shape[-2], x.shape[-1] // 2
    angle = torch.arange(length)[:, None] * 10000 ** (-torch.arange(half) / half)
    first, second = x.chunk(2, dim=-1)
    return torch.cat([first * angle.cos() - second * angle.sin(), second * angle.cos() + first * angle.sin()], dim=-1)


def gpt_logits(w: Weights, tokens: torch.Tensor) -> torch.Tensor:
    def dense(x: torch.Tensor, name: str) -> torch.Tensor:
        return functional.linear(functional.rms_norm(x, x.shape[-1:]), w[name])

    x = w["bytes"][tokens]
    for i in range(3):
        q, k, v = dense(x, f"{i}.mix").unflatten(-1, (3, 3, -1)).permute(2, 0, 3, 1, 4)
        seen = functional.scaled_dot_product_attention(rotary(q), rotary(k), v, is_causal=True)
        x = x + seen.transpose(1, 2).flatten(2) @ w[f"{i}.out"].T
        x = x + functional.gelu(dense(x, f"{i}.up")) @ w[f"{i}.down"].T
    return dense(x, "bytes")


def compare_gpt(options: argparse.Namespace, verdict: Verdict) -> None:
    text = np.fromfile(ROOT / "README.md", np.uint8)
    # Training soon magnifies roundings: after 15 steps, PyTorch in f32 is 0.01 from itself in f64.
    starts = np.random.default_rng(0).integers(len(text) - 128, size=(12, 16))
    got = run_script(options, TRAINING, {"text": text, "starts": starts})
    w = {name: torch.tensor(x, requires_grad=True) for name, x in got.items() if name != "losses"}
    optimizer = torch.optim.Adam(w.values(), lr=3e-3)
    for batch, ours in zip(starts, got["losses"], strict=True):
        tokens = torch.tensor(text[batch[:, None] + np.arange(129)]).long()
        loss = functional.cross_entropy(gpt_logits(w, tokens[:, :-1]).flatten(0, 1), tokens[:, 1:].flatten())
        optimizer.zero_grad()
        torch.autograd.backward(loss)
        torch.nn.utils.clip_grad_norm_(w.values(), 1.0)
        optimizer.step()
        verdict.compare("small GPT: the losses of 12 steps", ours, loss.item())


def hstu_scores(w: Weights, history: torch.Tensor) -> torch.Tensor:
    def norm(x: torch.Tensor) -> torch.Tensor:
        return functional.layer_norm(x, x.shape[-1:])

    x = w["table.weight"][history]
    distance = torch.arange(len(x))[:, None] - torch.arange(len(x))
    for layer in ("first", "second"):
        parts = functional.silu(norm(x) @ w[f"{layer}.mix.weight"].T + w[f"{layer}.mix.bias"]).chunk(4, dim=1)
        q, k, v = (part.unflatten(1, (2, -1)).transpose(0, 1) for part in parts[:3])
        weights = functional.silu(q @ k.mT + w[f"{layer}.by_distance"][distance.clamp(min=0)]).tril() / 100
        gated = norm((weights @ v).transpose(0, 1).flatten(1)) * parts[3]
        x = x + gated @ w[f"{layer}.out.weight"].T + w[f"{layer}.out.bias"]
    return norm(x) @ w["table.weight"].T


def compare_hstu(options: argparse.Namespace, verdict: Verdict) -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "hstu.safetensors")
        subprocess.run(
            [options.build / "example-hstu", path], check=True, env=os.environ | {"TFC_DEVICE": options.device}
        )
        w = load_file(path)
    histories = w["items"].split(w["offsets"].diff().tolist())
    verdict.compare("HSTU: scores", w["scores"], torch.cat([hstu_scores(w, history) for history in histories]))


def main() -> None:
    options, verdict = command_line(__doc__).parse_args(), Verdict(1e-3)
    compare_gpt(options, verdict)
    compare_hstu(options, verdict)
    verdict.exit()


if __name__ == "__main__":
    main()
