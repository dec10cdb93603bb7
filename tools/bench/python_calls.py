"""What it costs to call tfc from Python: the import, a small compiled function, and a PyTorch op.

Usage: python_calls.py [cpu|cuda]. It needs JAX and PyTorch.
"""

import statistics
import subprocess
import sys
import timeit
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
import torch

import tfc


def report(name: str, call: Callable[[], Any], wait: Callable[[], Any] = lambda: None) -> None:
    """The median of 15 runs of 500 calls. A GPU runs each small kernel faster than the host can launch it."""
    calls = 500
    seconds = []
    for _ in range(15):
        seconds.append(timeit.timeit(call, number=calls) / calls)
        wait()
    print(f"{name:44} {statistics.median(seconds) * 1e6:7.2f} us")


def import_seconds() -> float:
    code = "import time; start = time.perf_counter(); import tfc; print(time.perf_counter() - start)"
    return statistics.median(float(subprocess.check_output([sys.executable, "-c", code])) for _ in range(7))


def small(x: Any, y: Any) -> Any:
    return x * 2 + y


def time_functions() -> None:
    host = np.ones(16, np.float32)
    own, theirs = tfc.array(host), jax.device_put(host, jax.devices("cpu")[0])
    with_tfc, with_jax = tfc.jit(small), jax.jit(small)
    report("tfc.jit on tensors", lambda: with_tfc(own, own))
    report("tfc.jit on NumPy arrays", lambda: with_tfc(host, host))
    report("jax.jit on its arrays", lambda: with_jax(theirs, theirs))


def time_ops(device: str) -> None:
    wait = torch.cuda.synchronize if device == "cuda" else lambda: None
    op = tfc.torch_op(small)
    x = torch.ones(16, device=device)
    leaf = torch.ones(16, device=device, requires_grad=True)
    report(f"torch.add on {device}", lambda: torch.add(x, x, alpha=2), wait)
    report(f"torch_op on {device}", lambda: op(x, x), wait)
    report(f"torch_op on {device}, recorded for a gradient", lambda: op(leaf, x), wait)


if __name__ == "__main__":
    print(f"{'import tfc':44} {import_seconds() * 1e3:7.2f} ms")
    time_functions()
    time_ops(sys.argv[1] if len(sys.argv) > 1 else "cpu")
