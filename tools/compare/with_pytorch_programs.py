#!/usr/bin/env python3
"""Compares the gradients of tfc-fuzz's long programs with PyTorch's, in f64."""

import argparse
import ast
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from harness import command_line, run_script
from torch import Tensor

# Each element may be off by this much of itself, and by a hundredth of that of its tensor's largest element, or of 1.
# The second part is for sums that cancel.
TOLERANCE = 1e-8


def reduction(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def reduce(x: Tensor, axis: int | None, keepdims: bool) -> Tensor:
        axes = tuple(range(x.ndim)) if axis is None else axis
        return function(x, axes, keepdim=keepdims)

    return reduce


def loop(rounds: int, state: Tensor, body: Callable[[int, Tensor], Tensor]) -> Tensor:
    for round_number in range(rounds):
        state = body(round_number, state)
    return state


def scatter(x: Tensor, index: Tensor, values: Tensor, op: str) -> Tensor:
    assert op == "add"
    return x.index_add(0, index, values)


# The names that tools/fuzz/long_rules.cpp calls. A program's text is valid Python, and runs with these as its globals.
SAME_IN_TORCH = """abs arange atan clip concat cumsum erf exp lerp log logaddexp maximum minimum relu reshape rsqrt
    sigmoid sin sqrt tanh tril where""".split()
LIBRARY: dict[str, Any] = {name: getattr(torch, name) for name in SAME_IN_TORCH} | {
    "flip": lambda x, axis: x.flip(axis),
    "gelu": F.gelu,
    "layer_norm": lambda x, eps: F.layer_norm(x, x.shape[-1:], eps=eps),
    "log_softmax": lambda x, axis: x.log_softmax(axis),
    "loop": loop,
    "max": reduction(torch.amax),
    "mean": reduction(torch.mean),
    "min": reduction(torch.amin),
    "roll": lambda x, shift, axis: x.roll(shift, axis),
    "scatter": scatter,
    "silu": F.silu,
    "softmax": lambda x, axis: x.softmax(axis),
    "sum": reduction(torch.sum),
}


def pytorch_gradients(script: str, inputs: list[np.ndarray]) -> list[np.ndarray]:
    """The gradients of the script's `loss`, which weighs each element of each result of its `program`."""
    functions = {node.name: node for node in ast.parse(script).body if isinstance(node, ast.FunctionDef)}
    names = dict(LIBRARY)
    exec(ast.unparse(functions["program"]), names)
    leaves = [torch.tensor(x, requires_grad=True) for x in inputs]
    results = names["program"](*leaves)
    weights = [torch.sin(torch.arange(y.numel(), dtype=torch.float64) + 1).reshape(y.shape) for y in results]
    gradients = torch.autograd.grad(results, leaves, weights, materialize_grads=True)
    return [gradient.numpy() for gradient in gradients]


def error_of(script: str, options: argparse.Namespace) -> float:
    """The largest error of any element of any gradient, on the scale of TOLERANCE."""
    # The script compares the device with `interp` first, and leaves the results of its last call in `got`.
    saved = run_script(options, script + "y['inputs'], y['gradients'] = inputs(call), got", {})
    count = len(saved) // 2
    wanted = pytorch_gradients(script, [saved[f"inputs.{k}"] for k in range(count)])
    errors = []
    for k, want in enumerate(wanted):
        scale = np.abs(want) + 0.01 * np.abs(want).max(initial=1)
        errors.append(np.max(np.abs(saved[f"gradients.{k}"] - want) / scale))
    return float(np.max(errors))


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("--seed", type=int, default=0, help="of the first program")
    parser.add_argument("--count", type=int, default=100, help="how many programs")
    parser.add_argument("--out", type=Path, default=Path(), help="the folder for failing scripts")
    options = parser.parse_args()
    torch.set_num_threads(1)

    failures, largest_passed = 0, 0.0
    for done, seed in enumerate(range(options.seed, options.seed + options.count), start=1):
        command = [options.build.resolve() / "tfc-fuzz", "--long", "--gradients", "--print", "--seed", str(seed)]
        script = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
        try:
            error = error_of(script, options)
            failure = None if error <= TOLERANCE else f"differs from PyTorch by {error:.1e}"
        except subprocess.CalledProcessError:
            failure = "fails in tfc; `tfc-fuzz --long --gradients` shrinks it"
        if failure:
            failures += 1
            path = options.out / f"pytorch-{options.device}-{seed}.tfc"
            path.write_text(f"{script}# {failure}\n")
            print(f"seed {seed}: {path} {failure}", flush=True)
        else:
            largest_passed = max(largest_passed, error)
        if done % 100 == 0 or done == options.count:
            summary = f"{done} programs on {options.device}, {failures} failed, the others within {largest_passed:.1e}"
            print(f"{summary}; the next seed is {seed + 1}", flush=True)
    sys.exit(failures > 0)


if __name__ == "__main__":
    main()
