"""Distinct values, as named tuples. Each NaN is a value of its own."""

from typing import NamedTuple

import tfc
from tfc import Tensor


class UniqueAllResult(NamedTuple):
    values: Tensor
    indices: Tensor
    inverse_indices: Tensor
    counts: Tensor


class UniqueCountsResult(NamedTuple):
    values: Tensor
    counts: Tensor


class UniqueInverseResult(NamedTuple):
    values: Tensor
    inverse_indices: Tensor


def unique_all(x: Tensor, /) -> UniqueAllResult:
    """The distinct values, where each first occurs, each element's place among them, and their counts."""
    return UniqueAllResult(*tfc.unique_all(x, equal_nan=False))


def unique_counts(x: Tensor, /) -> UniqueCountsResult:
    """The distinct values, and how often each occurs."""
    return UniqueCountsResult(*tfc.unique_counts(x))


def unique_inverse(x: Tensor, /) -> UniqueInverseResult:
    """The distinct values, and each element's place among them."""
    return UniqueInverseResult(*tfc.unique_inverse(x))
