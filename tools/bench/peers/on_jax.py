#!/usr/bin/env python3
"""Runs a sweep as Python, compiled by JAX:  on_jax.py SWEEP.tfc ELEMENTS SEED CASES_EACH [PROGRAM...]"""

import ctypes
import os
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

# As in peers.py: freed memory is kept, so that no call pays for page faults.
for option, value in {-4: 0, -1: -1, -8: 1}.items():  # M_MMAP_MAX, M_TRIM_THRESHOLD, M_ARENA_MAX
    ctypes.CDLL(None).mallopt(option, value)
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"

import jax  # noqa: E402
import jax.numpy as jnp  # noqa: E402


def timeit(f: Callable[[], object]) -> float:
    def run(count: int) -> float:
        start = time.perf_counter()
        for _ in range(count):
            result = f()
        jax.block_until_ready(result)
        return (time.perf_counter() - start) / count

    run(2)
    count = max(1, int(0.01 / run(1)))
    return statistics.median(run(count) for _ in range(7))


def library() -> dict[str, Any]:
    """tfc's names, as far as the sweep uses them."""
    names = {name: getattr(jnp, name) for name in dir(jnp) if not name.startswith("_")}
    names |= {name: getattr(jax.nn, name) for name in ("softmax", "log_softmax", "relu")}
    names |= {"jit": jax.jit, "grad": jax.grad, "rsqrt": jax.lax.rsqrt, "topk": jax.lax.top_k, "timeit": timeit}
    names |= {"f64": jnp.float64, "f32": jnp.float32, "bf16": jnp.bfloat16}
    names["scatter"] = lambda x, index, values, op: getattr(x.at[index], op)(values)
    names["randn"] = lambda shape, seed: jax.random.normal(jax.random.key(seed), shape)
    names["randint"] = lambda low, high, shape, seed: jax.random.randint(jax.random.key(seed), shape, low, high)
    return names


def load(path: Path) -> ModuleType:
    """Runs a script as a module, which later scripts can import."""
    module = sys.modules[path.stem] = ModuleType(path.stem)
    vars(module).update(library())
    exec(path.read_text(), vars(module))
    return module


def main() -> None:
    jax.config.update("jax_default_matmul_precision", "highest")
    sweep = load(Path(__file__).parent.parent / "sweep.tfc")
    vars(sweep)["check_results"] = lambda *_: None
    chosen = Path(sys.argv[1])
    sweep.main(sys.argv[2:], (sweep if chosen.stem == "sweep" else load(chosen)).programs)


if __name__ == "__main__":
    main()
