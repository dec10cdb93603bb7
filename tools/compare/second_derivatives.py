#!/usr/bin/env python3
"""Compares each smooth function, and its first and second derivatives, with PyTorch's at ties, zeros and infinities.

PyTorch runs in f64. Where it gives NaN for an infinite argument, the limit that it approaches on the way counts
instead. Nothing is asked of a derivative outside the function's domain, where it is infinite, as sqrt's is at 0, or
where one of a lower order is.
"""

import argparse
import itertools
import math
from collections.abc import Callable

import numpy as np
import torch
import torch.nn.functional as F
from harness import Arrays, Verdict, command_line, run_script

Function = Callable[..., torch.Tensor]
inf = math.inf

POINTS = [-inf, -200, -95, -50, -3, -1, -0.5, 0, 0.5, 1, 3, 50, 95, 200, inf]
PAIRED = [-inf, -95, -2, -0.5, 0, 0.5, 2, 95, inf]
ROWS = [[0, 0, 0, 0], [1, 1, 1, 1], [1, 1, -2, 0], [0, 0, 3, -1], [0, 2, 3, -1], [95, -95, 0, 95], [0.5, -1, 2, 4]]
MASKED_ROWS = [*ROWS, [1, -inf, 1, 0], [0, -inf, -inf, -inf]]

UNARY = "sqrt rsqrt exp exp2 expm1 log log2 log10 log1p sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh erf"
UNARY += " sigmoid square reciprocal"


def pairs(first: list[float], second: list[float]) -> list[np.ndarray]:
    return list(np.array(list(itertools.product(first, second))).T)


def smoothstep(x: torch.Tensor) -> torch.Tensor:
    t = x.clamp(0, 1)
    return t * t * (3 - 2 * t)


def cases() -> list[tuple[str, Function, list[np.ndarray]]]:
    """tfc's expression of a and b, PyTorch's function, and their values."""
    points, rows, masked = [np.array(POINTS)], [np.array(ROWS)], [np.array(MASKED_ROWS)]
    moderate, both = [np.array([-3, -1, -0.5, 0, 0.25, 0.5, 1, 3])], pairs(PAIRED, PAIRED)
    positive = [np.array([x for x in POINTS if x >= 0])]
    labels, chances = torch.zeros(len(MASKED_ROWS), dtype=torch.int64), torch.tensor([0.25, 0, 0.5, 0.25]).double()
    # Beyond these, f32 overflows or has too few digits of an angle.
    narrow = {"exp", "exp2", "expm1", "sinh", "cosh", "sin", "cos", "tan"}
    return [
        *[(f"{name}(a)", getattr(torch, name), moderate if name in narrow else points) for name in UNARY.split()],
        ("exp(a) + expm1(a) + exp2(a)", lambda a: a.exp() + a.expm1() + a.exp2(), [np.array([-inf, -200, 0])]),
        ("sinpi(a) + cospi(a)", lambda a: (math.pi * a).sin() + (math.pi * a).cos(), moderate),
        ("cbrt(a)", lambda a: a ** (1 / 3), positive),
        *[(f"a ** {k}", lambda a, k=k: a**k, points) for k in [1, 2, 3, 4, 5, -1]],
        # These are 1 / (a * a) and so on, whose second derivatives at infinity are NaN, as docs/numerics.md says.
        *[(f"a ** {k}", lambda a, k=k: a**k, [np.array(POINTS[1:-1])]) for k in [-2, -3]],
        *[(f"a ** {k}", lambda a, k=k: a**k, positive) for k in [0.5, 1.5, 2.5, -0.5, -1.5]],
        ("silu(a)", F.silu, points),
        ("gelu(a)", F.gelu, points),
        ("gelu(a, 'tanh')", lambda a: F.gelu(a, approximate="tanh"), points),
        ("smoothstep(0, 1, a)", smoothstep, [np.array([-inf, -1, 0.25, 0.5, 3, inf])]),
        ("logaddexp(a, b)", torch.logaddexp, both),
        ("hypot(a, b)", torch.hypot, both),
        ("atan2(a, b)", torch.atan2, both),
        ("a * b", torch.mul, pairs(PAIRED[1:-1], PAIRED[1:-1])),
        ("a / b", torch.div, pairs(PAIRED[1:-1], PAIRED)),
        ("a ** b", torch.pow, pairs([0, 0.5, 1, 2], [-2, -1, 0, 0.5, 1, 2, 3])),
        ("lerp(a, 2 * a, b)", lambda a, b: torch.lerp(a, 2 * a, b), pairs([0, 1], [0, 0.5, 1, 2])),
        ("mse_loss(a, b, 'none')", lambda a, b: (a - b) ** 2, pairs([0, 1, 95], [0, 1])),
        ("huber_loss(a, b, 'none')", lambda *x: F.huber_loss(*x, reduction="none"), pairs(PAIRED, [0, 2])),
        (
            "bce_with_logits(a, b, 'none')",
            lambda a, b: -b * F.logsigmoid(a) - (1 - b) * F.logsigmoid(-a),
            pairs(POINTS, [0, 0.25, 1]),
        ),
        ("softmax(a)", lambda a: a.softmax(-1), masked),
        ("log_softmax(a)[:, 0]", lambda a: a.log_softmax(-1)[:, 0], masked),
        (
            "cross_entropy(a, zeros([len(a)], i64), 'none')",
            lambda a: F.cross_entropy(a, labels, reduction="none"),
            masked,
        ),
        (
            "cross_entropy(a, array([[0.25, 0, 0.5, 0.25]]), 'none')",
            lambda a: F.cross_entropy(a, chances.expand_as(a), reduction="none"),
            rows,
        ),
        ("layer_norm(a, eps=0.01)", lambda a: F.layer_norm(a, [4], eps=0.01), rows),
        ("var(a, axis=1)", lambda a: a.var(1, correction=0), rows),
        ("std(a, axis=1)", lambda a: a.std(1, correction=0), rows),
        *[(f"norm(a, ord={k}, axis=1)", lambda a, k=k: a.norm(k, 1), rows) for k in [2, 3, 4]],
        ("prod(a, axis=1)", lambda a: a[:, 0] * a[:, 1] * a[:, 2] * a[:, 3], rows),
        ("cumprod(a, axis=1)", lambda a: a.cumprod(1), rows),
        (
            "attention(a[:, :, None], a[:, :, None], a[:, :, None] / 8, causal=True)[:, :, 0]",
            lambda a: F.scaled_dot_product_attention(*[a[:, :, None]] * 2, a[:, :, None] / 8, is_causal=True)[:, :, 0],
            [np.array(ROWS[:5])],
        ),
    ]


# Unequal weights along a row keep a softmax's terms from cancelling.
SCRIPT = """
def weighed(t):
    return sum(t * (arange(4) + 1) if t.ndim == 2 else t)

@jit
def derivatives(p):
    value = f(*p)
    first = grad(weighed(value), p)
    return {"value": value, "first": first, "second": [grad(weighed(g), p) for g in first]}

for dtype in [f32, f64]:
    y[str(dtype)] = derivatives([x[name].astype(dtype) for name in sorted(x)])
"""


def derivatives(f: Function, arguments: list[np.ndarray]) -> Arrays:
    p = [torch.tensor(a, dtype=torch.float64, requires_grad=True) for a in arguments]

    def slopes(t: torch.Tensor) -> tuple[torch.Tensor, ...]:
        total = (t * torch.arange(1, 5) if t.ndim == 2 else t).sum()
        if not total.requires_grad:
            return tuple(torch.zeros_like(a) for a in p)
        return torch.autograd.grad(total, p, create_graph=True, materialize_grads=True)

    found = {"value": f(*p)}
    for i, first in enumerate(slopes(found["value"])):
        found[f"first.{i}"] = first
        found |= {f"second.{i}.{j}": second for j, second in enumerate(slopes(first))}
    return {name: t.detach().numpy() for name, t in found.items()}


def expected(f: Function, arguments: list[np.ndarray]) -> Arrays:
    """NaN where nothing is known. With two infinite arguments, a limit would depend on which grows faster."""
    at, far, further = (derivatives(f, [np.clip(a, -k, k) for a in arguments]) for k in [inf, 1e20, 1e40])
    has_one_limit = sum(np.isinf(a).reshape(len(a), -1).any(1) for a in arguments) == 1
    for name, values in at.items():
        has_settled = np.isclose(far[name], further[name], atol=1e-9)
        usable = has_settled & np.reshape(has_one_limit, (-1,) + (1,) * (values.ndim - 1))
        at[name] = np.where(np.isnan(values) & usable, further[name], values)
    return at


def compare(options: argparse.Namespace, verdict: Verdict, expression: str, f: Function, x: list[np.ndarray]) -> None:
    named = dict(zip("ab", x, strict=False))
    got = run_script(options, f"f = lambda {', '.join(named)}: {expression}\n{SCRIPT}", named)
    wanted = expected(f, x)
    for (name, want), dtype in itertools.product(wanted.items(), ["f32", "f64"]):
        ours = got[f"{dtype}.{name}"].astype(np.float64)
        is_asked = ~np.isnan(want) if name == "value" else np.isfinite(want)
        if want.shape == wanted["value"].shape:
            is_asked &= ~np.isnan(wanted["value"])
        for argument in name.split(".")[1:]:
            is_asked &= np.isfinite(wanted[f"first.{argument}"])
        scale = np.maximum(1, np.abs(want))
        errors = np.where(is_asked & (ours != want), np.abs(ours - want) / scale, 0)
        for place in map(tuple, np.argwhere(~(errors <= verdict.tolerance))):
            where = [a[place[0]].tolist() for a in x]
            print(f"{expression}, {dtype} {name} at {where}: {ours[place]}, but PyTorch has {want[place]}")
        verdict.compare(expression[:48], errors, np.zeros_like(errors))


def main() -> None:
    options = command_line(__doc__).parse_args()
    verdict = Verdict(1e-4)
    with np.errstate(invalid="ignore"):
        for case in cases():
            compare(options, verdict, *case)
    verdict.exit()


if __name__ == "__main__":
    main()
