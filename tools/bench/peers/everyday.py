"""The programs of ../workloads/everyday.cpp. Each takes a library, TORCH or JAX, and then its inputs."""

# mypy: disable-error-code="import-not-found"

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import torch

Array = Any
Library = SimpleNamespace

TORCH = Library(
    np=torch,
    grad=torch.func.grad,
    erf=torch.erf,
    sigmoid=torch.sigmoid,
    softmax=torch.softmax,
    permute=torch.permute,
    floats=lambda x: x.float(),
    ints=lambda x: x.long(),
    count=lambda n, like: torch.arange(n, device=like.device),
    pad=lambda x: torch.nn.functional.pad(x, (1, 1, 1, 1)),
    zeros=lambda n, like: torch.zeros(n, dtype=like.dtype, device=like.device),
    ones=lambda like: torch.ones_like(like, dtype=torch.int32),
    add_at=lambda x, index, values: x.index_add(0, index, values),
    variance=lambda x: x.var(0, correction=0),
)
JAX = Library(
    np=jnp,
    grad=jax.grad,
    erf=jax.lax.erf,
    sigmoid=jax.nn.sigmoid,
    softmax=jax.nn.softmax,
    permute=jnp.transpose,
    floats=lambda x: x.astype("float32"),
    ints=lambda x: x.astype("int32"),
    count=lambda n, _: jnp.arange(n),
    pad=lambda x: jnp.pad(x, 1),
    zeros=lambda n, like: jnp.zeros(n, like.dtype),
    ones=lambda like: jnp.ones_like(like, dtype="int32"),
    add_at=lambda x, index, values: x.at[index].add(values),
    variance=lambda x: x.var(0),
)


def shifted(x: Array, *offsets: int) -> Array:
    return x[tuple(slice(1 + offset, size - 1 + offset) for offset, size in zip(offsets, x.shape, strict=True))]


def heat_3d(_: Library, u: Array) -> Array:
    around = shifted(u, -1, 0, 0) + shifted(u, 1, 0, 0) + shifted(u, 0, -1, 0) + shifted(u, 0, 1, 0)
    around = around + shifted(u, 0, 0, -1) + shifted(u, 0, 0, 1)
    return shifted(u, 0, 0, 0) + 0.1 * (around - 6 * shifted(u, 0, 0, 0))


def unit_vectors(lib: Library, x: Array) -> Array:
    return x / lib.np.sqrt((x * x).sum(1))[:, None]


def small_products(_: Library, a: Array, b: Array) -> Array:
    return a @ b


def deposit(lib: Library, x: Array) -> Array:
    position = x * 65535
    cell, share = lib.ints(lib.np.floor(position)), position - lib.np.floor(position)
    return lib.add_at(lib.add_at(lib.zeros(65537, x), cell, 1 - share), cell + 1, share)


def spring_forces(lib: Library, x: Array, first: Array, second: Array) -> Array:
    def energy(p: Array) -> Array:
        d = p[first] - p[second]
        return ((lib.np.sqrt((d * d).sum(1) + 1e-3) - 1) ** 2).sum()

    return lib.grad(energy)(x)


def option_prices(lib: Library, price: Array, years: Array) -> Array:
    spread = 0.3 * lib.np.sqrt(years)
    d = (lib.np.log(price) + 0.095 * years) / spread
    below, further = (0.5 + 0.5 * lib.erf(x * 0.70710678) for x in (d, d - spread))
    return price * below - lib.np.exp(-0.05 * years) * further


def grey(lib: Library, image: Array, weights: Array) -> Array:
    return lib.np.sqrt((lib.floats(image) * weights).sum(2))


def edges(lib: Library, image: Array) -> Array:
    padded = lib.pad(image)
    (a, b, c), (d, _, f), (g, h, k) = ([shifted(padded, i, j) for j in (-1, 0, 1)] for i in (-1, 0, 1))
    across, down = c + 2 * f + k - a - 2 * d - g, g + 2 * h + k - a - 2 * b - c
    return lib.np.sqrt(across * across + down * down)


def halve(_: Library, image: Array) -> Array:
    return image.reshape(image.shape[0] // 2, 2, image.shape[1] // 2, 2, 3).mean((1, 3))


def to_planes(lib: Library, image: Array) -> Array:
    # Flattening makes PyTorch move the elements, and not only their strides.
    return ((lib.permute(image, (2, 0, 1)) - 0.5) * 4).reshape(-1)


def warp(lib: Library, image: Array, down: Array, across: Array) -> Array:
    height, width = image.shape
    y = lib.np.clip(lib.count(height, image)[:, None] + 3 * down, 0, height - 2)
    x = lib.np.clip(lib.count(width, image) + 3 * across, 0, width - 2)
    i, j = lib.ints(lib.np.floor(y)), lib.ints(lib.np.floor(x))
    upper, lower = (image[row, j] + (image[row, j + 1] - image[row, j]) * (x - lib.np.floor(x)) for row in (i, i + 1))
    return upper + (lower - upper) * (y - lib.np.floor(y))


def summed_area(_: Library, image: Array) -> Array:
    return image.cumsum(1).cumsum(0)


def softmax_rows(lib: Library, x: Array) -> Array:
    return lib.softmax(x, 1)


def standardise(lib: Library, x: Array) -> Array:
    return (x - x.mean(0)) * lib.variance(x) ** -0.5


def wide_logsumexp(lib: Library, x: Array) -> Array:
    top = lib.np.amax(x, 1)
    return top + lib.np.log(lib.np.exp(x - top[:, None]).sum(1))


def covariance(_: Library, x: Array) -> Array:
    centred = x - x.mean(0)
    return centred.T @ centred


def nearest_centre(lib: Library, points: Array, centres: Array) -> Array:
    return lib.np.amin(((points[:, None] - centres) ** 2).sum(2), 1)


def histogram(lib: Library, x: Array) -> Array:
    ones = lib.ones(x)
    return lib.add_at(lib.zeros(256, ones), lib.ints(x * 255), ones)


def symmetrise(_: Library, x: Array) -> Array:
    return (x + x.T) * 0.5


def logistic_grad(lib: Library, x: Array, weights: Array, y: Array) -> Array:
    def loss(w: Array) -> Array:
        z = x @ w
        return (lib.np.log1p(lib.np.exp(z)) - y * z).mean()

    return lib.grad(loss)(weights)


def scores(lib: Library, users: Array, items: Array, user: Array, item: Array) -> Array:
    return lib.sigmoid((users[user] * items[item]).sum(1))


def scores_grad(lib: Library, users: Array, items: Array, user: Array, item: Array) -> Array:
    return lib.grad(lambda table: scores(lib, table, items, user, item).sum())(users)


def programs(on_gpu: bool) -> list[tuple[Callable[..., Array], Callable[[], list[Array]]]]:
    """Each program, with a function that makes its inputs."""
    rng = np.random.default_rng(0)

    def many(count: int) -> int:
        return 16 * count + 1 if on_gpu else count

    def side(length: int) -> int:
        return 4 * length + 3 if on_gpu else length

    def normal(*shape: int) -> Array:
        return rng.standard_normal(shape, dtype=np.float32)

    def uniform(*shape: int) -> Array:
        return 1 / (1 + np.exp(-normal(*shape)))

    def ratings() -> list[Array]:
        counts = many(20011), many(5003)
        return [normal(n, 48) * 0.2 for n in counts] + [rng.integers(0, n, many(65521)) for n in counts]

    image, nodes = (side(1499), side(2001)), many(100003)
    return [
        (heat_3d, lambda: [normal(385, 385, 387) if on_gpu else normal(129, 161, 163)]),
        (unit_vectors, lambda: [normal(many(1000003), 3)]),
        (small_products, lambda: [normal(many(250007), 3, 3), normal(many(250007), 3, 3)]),
        (deposit, lambda: [uniform(many(1000003))]),
        (spring_forces, lambda: [normal(nodes, 3), *rng.integers(0, nodes, (2, 4 * nodes))]),
        (option_prices, lambda: [uniform(many(2000003)) + 0.5, uniform(many(2000003))]),
        (grey, lambda: [(uniform(side(1079), side(1921), 3) * 255).astype(np.uint8), uniform(3)]),
        (edges, lambda: [normal(*image)]),
        (halve, lambda: [normal(2 * side(541), 2 * side(959), 3)]),
        (to_planes, lambda: [normal(side(1079), side(1001), 3)]),
        (warp, lambda: [normal(*image), normal(*image), normal(*image)]),
        (summed_area, lambda: [uniform(*image)]),
        (softmax_rows, lambda: [normal(many(4001), 1001)]),
        (standardise, lambda: [normal(many(100003), 37)]),
        (wide_logsumexp, lambda: [normal(7, many(600011))]),
        (covariance, lambda: [normal(many(100003), 23)]),
        (nearest_centre, lambda: [normal(many(20011), 17), normal(61, 17)]),
        (histogram, lambda: [uniform(many(3000017))]),
        (symmetrise, lambda: [normal(side(1999), side(1999))]),
        (logistic_grad, lambda: [normal(many(20011), 201), normal(201) * 0.1, uniform(many(20011))]),
        (scores, ratings),
        (scores_grad, ratings),
    ]
