#!/usr/bin/env python3
"""Compares with NumPy on the edge values of its integers and floats. Both sides evaluate the same expressions."""

import math
from collections.abc import Iterator
from typing import SupportsFloat

import numpy as np
from harness import Arrays, Verdict, command_line, run_script

FLOATS = ["float16", "float32", "float64"]
INTEGERS = ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]
NUMBERS = FLOATS + INTEGERS
ANALYSIS = "sqrt cbrt exp exp2 expm1 log log2 log10 log1p sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh"

# `a` is a column and `b` a row of edge values, `m` a [4, 5, 3] tensor of them, and `s` one of small numbers.
# fmt: off
EXACT = [
    (NUMBERS, ["-a", "abs(a)", "sign(a)", "square(a)", "floor(a)", "ceil(a)", "trunc(a)", "round(a)", "isnan(a)",
               "isinf(a)", "isfinite(a)", "signbit(a)", "logical_not(a)", "a + b", "a - b", "a * b", "a % b",
               "fmod(a, b)", "minimum(a, b)", "maximum(a, b)", "a == b", "a != b", "a < b", "a <= b", "a > b", "a >= b",
               "logical_and(a, b)", "logical_or(a, b)", "logical_xor(a, b)", "clip(a, b, b[::-1])", "where(a, a, b)",
               "a.astype(f64)", "a.astype(f32)", "a.astype(f16)", "a.astype(bool)"]),
    (FLOATS, ["a / b", "reciprocal(a)", "copysign(a, b)", "nextafter(a, b)"]),
    (INTEGERS, ["a // b", "a & b", "a | b", "a ^ b", "~a", "a << (b & 127)", "a >> (b & 127)", "a ** (b & 7)",
                "a.astype(i8)", "a.astype(u32)", "a.astype(i64)", "sum(m, axis=1)", "prod(m, axis=(0, 2))",
                "cumsum(m, axis=0)", "cumprod(m, axis=2)", "m[0] @ m[1].T", "bincount(flatten(s).astype(i64) + 3)"]),
    (NUMBERS, ["max(m, axis=1)", "min(m, axis=(0, 2), keepdims=True)", "argmax(m, axis=0)", "argmin(m)",
               "any(m, axis=2)", "all(m, axis=0)", "sort(m, axis=1)", "argsort(m, axis=0)", "unique(m)",
               "stack(nonzero(m))", "searchsorted(sort(b), a)", "searchsorted(sort(b), a, side='right')",
               "diff(m, axis=1)"]),
    (["int16"], ["m[::-2, 1:, None, -1]", "m[..., [2, 0]]", "m[[0, 3], :, [1, 1]]", "m[1, :, [0, 2]]",
                 "m[:, [[0], [4]], [1, 2]]", "m[m[:, :, 0] > 0]", "m[:, m[0] > 0]", "m[[1, 2], None, [0, 1]]",
                 "m[[1, 2], ..., [0, 1]]", "m[9:2:-1, -9:9]", "transpose(m, [1, 2, 0])", "moveaxis(m, -1, 0)",
                 "reshape(m.T, [6, -1])", "roll(m, -7)", "roll(m, 7, axis=1)", "flip(m, axis=(0, 2))",
                 "tile(m, [2, 1, 1, 2])", "repeat(m, 2, axis=1)", "tril(m, -1)", "triu(m, 1)",
                 "pad(m, 7, mode='reflect')", "pad(m, 7, mode='symmetric')", "pad(m, (1, 9), mode='wrap')",
                 "pad(m, [(0, 1), (2, 0), (1, 1)], mode='edge')", "concat([m, m[:, :2]], axis=1)",
                 "stack([m, -m], axis=-2)", "take(m, [[0, -1], [2, 2]], axis=1)",
                 "take_along_axis(m, argsort(m, axis=1), axis=1)", "squeeze(m[:1, :, :1])", "outer(b, m)",
                 "vecdot(m, m[0])", "einsum('iij->j', m[:, :4])", "einsum('abc,dbc', m, m)",
                 "m[:, None] @ swapaxes(m, 1, 2)", "m @ m[0, 0]", "m[0, :, 0] @ m"]),
]
ROUNDED = [
    (FLOATS, [f"{name}(a)" for name in ANALYSIS.split()]),
    (FLOATS, ["erf(a)", "a ** b", "a ** 2", "a ** -1", "a ** 3", "a // b", "atan2(a, b)", "hypot(a, b)",
              "abs(logaddexp(a, b)) + 1", "sum(s, axis=1)", "prod(s, axis=2)", "mean(s, axis=(0, 1))", "var(s, axis=0)",
              "std(s, axis=1, correction=1)", "norm(s, axis=1)", "norm(s, axis=2, ord=1)", "norm(s, axis=0, ord=inf)",
              "cumsum(s, axis=1)", "s @ s[0].T"]),
]
# fmt: on

NUMPY = vars(np) | {
    "argsort": lambda x, axis: np.argsort(x, axis, stable=True),
    "erf": lambda x: np.vectorize(math.erf)(x).astype(x.dtype),
    "flatten": np.ravel,
    "norm": np.linalg.vector_norm,
}
NUMPY |= {name[0] + name.lstrip("floatuin"): np.dtype(name) for name in NUMBERS}


def edge_values(dtype: str) -> np.ndarray:
    if dtype in INTEGERS:
        info = np.iinfo(dtype)
        near = [
            0,
            1,
            2,
            3,
            7,
            8,
            63,
            64,
            100,
            -1,
            -2,
            -7,
            info.min,
            info.min + 1,
            info.max,
            info.max - 1,
            info.max // 2,
        ]
        return np.array([value for value in near if info.min <= value], dtype)
    limits = np.finfo(dtype)
    sizes: list[SupportsFloat] = [0, limits.smallest_subnormal, limits.tiny, limits.eps, 0.1, 0.5, 1 - limits.epsneg]
    sizes += [1, 1 + limits.eps, 1.5, 2, 2.5, 3, math.pi, 10, 88.5, 1000, limits.max, math.inf]
    return np.array([math.nan, *sizes, *[-float(size) for size in sizes]], dtype)


def operands(dtype: str) -> Arrays:
    edges, random = edge_values(dtype), np.random.default_rng(0)
    small = random.integers(0 if dtype[0] == "u" else -3, 4, (4, 5, 3)).astype(dtype)
    return {"a": edges[:, None], "b": edges, "m": random.choice(edges, (4, 5, 3)), "s": small}


def roundings(got: np.ndarray, want: np.ndarray) -> np.ndarray:
    """How far apart, in units of the last place. NaN equals NaN, and another dtype or shape equals nothing."""
    if (got.dtype, got.shape) != (want.dtype, want.shape):
        return np.array(math.inf)
    same = (got == want) | (np.isnan(got) & np.isnan(want))
    if got.dtype.kind != "f":
        return np.where(same, 0, math.inf)
    unit = np.abs(want - np.nextafter(want, want.dtype.type(0))).clip(np.finfo(want.dtype).smallest_subnormal)
    return np.where(same, 0, np.abs(got.astype(np.float64) - want) / unit)


def expressions_for(dtype: str) -> Iterator[tuple[str, bool]]:
    for table in [EXACT, ROUNDED]:
        for dtypes, expressions in table:
            if dtype in dtypes:
                yield from ((expression, table is EXACT) for expression in expressions)


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("dtypes", nargs="*", default=NUMBERS)
    options = parser.parse_args()
    np.seterr(all="ignore")
    verdict = Verdict(6)
    for dtype in options.dtypes:
        x, cases = operands(dtype), list(expressions_for(dtype))
        lines = [f"y['{k}'] = jit(lambda a, b, m, s: {expression})(**x)" for k, (expression, _) in enumerate(cases)]
        got = run_script(options, "\n".join(lines), x)
        for k, (expression, exact) in enumerate(cases):
            errors = roundings(got[str(k)], np.asarray(eval(expression, NUMPY | x)))
            errors = np.where(exact & (errors != 0), math.inf, errors)
            if not (errors <= verdict.tolerance).all():
                print(f"{expression} on {dtype} differs at", np.argwhere(~(errors <= verdict.tolerance))[:5].tolist())
            verdict.compare(expression, errors, np.zeros(errors.shape))
    verdict.exit()


if __name__ == "__main__":
    main()
