"""tfc.array_api, where it differs from tfc's own names. docs/array-api.md says how to run the standard's own suite."""

import math

import numpy as np
import pytest

import tfc
import tfc.array_api as xp

M = np.array([[3, 1, 4], [1, 5, 9]], np.float32)


def standardized(x):
    """Code that knows no library, only the standard."""
    ns = x.__array_namespace__()
    centred = x - ns.mean(x, axis=0, keepdims=True)
    return centred / ns.std(x, axis=0, correction=1) + ns.zeros(x.shape, dtype=x.dtype, device=x.device)


def test_portable_code_runs_eagerly_and_under_jit():
    x = xp.asarray(M)
    assert x.__array_namespace__() is xp
    np.testing.assert_allclose(standardized(x), standardized(M), rtol=1e-6)
    np.testing.assert_allclose(tfc.jit(standardized)(x), standardized(M), rtol=1e-6)


def test_every_public_name_is_exported():
    defined = {name for name in vars(xp) if not name.startswith("_")}
    exported = {name for name in xp.__all__ if not name.startswith("_")}
    assert defined == exported


@pytest.mark.parametrize(
    "expression",
    [
        "xp.repeat(x, 2), xp.repeat(x, xp.asarray([0, 2]), axis=0), xp.take(x[0], xp.asarray([2, -3]))",
        "xp.unstack(x, axis=1)",
        "xp.unique_all(xp.where(x > 4, xp.nan, x))",
        "xp.max(x, axis=0), xp.clip(x, min=2), xp.cumulative_sum(x, axis=1, include_initial=True)",
        "x[xp.asarray(True)], x[xp.asarray(False)], x[xp.zeros(0, dtype=xp.bool)]",
        "xp.eye(2, 3, k=1, dtype=xp.int8), xp.full_like(x, fill_value=7), xp.arange(5, step=2)",
    ],
)
def test_results_are_those_of_numpy(expression):
    got = eval(expression, {"xp": xp, "x": xp.asarray(M)})
    want = eval(expression, {"xp": np, "x": M})
    assert isinstance(got, tuple)
    for ours, theirs in zip(got, want, strict=True):
        np.testing.assert_array_equal(np.asarray(ours), theirs, strict=True)


def test_unique_results_have_names():
    x = xp.asarray([2, 1, 2])
    assert xp.unique_all(x).indices.tolist() == [1, 0]
    assert xp.unique_counts(x).counts.tolist() == [1, 2]
    assert xp.unique_inverse(x).inverse_indices.tolist() == [1, 0, 1]


def test_a_plain_exponent_has_the_special_cases_of_pow():
    roots = xp.pow(xp.asarray([-math.inf, -0.0]), 0.5)
    assert roots.tolist() == [math.inf, 0]
    assert not xp.any(xp.signbit(roots))


def test_dtypes_are_kept():
    assert xp.clip(xp.asarray([1, 9], dtype=xp.int8), max=xp.asarray(5)).dtype == xp.int8
    assert xp.asarray(np.float64(0.1)).dtype == xp.float64
    assert xp.asarray(np.int8(1)).dtype == xp.int8


def test_a_diagonal_may_be_any_integer():
    assert not xp.any(xp.eye(2, k=1 << 70))


@pytest.mark.parametrize("convert", [xp.asarray, xp.from_dlpack])
def test_copy_decides_whether_memory_is_shared(convert):
    source = M.copy()
    shared, own = convert(source, copy=False), convert(source, copy=True)
    source[0, 0] = -1
    assert (float(shared[0, 0]), float(own[0, 0])) == (-1, 3)


def test_without_a_copy_an_array_is_itself():
    x = xp.asarray(M)
    assert xp.asarray(x) is x
    assert xp.astype(x, xp.float32, copy=False) is x
    assert xp.astype(x, xp.float32) is not x
    assert np.shares_memory(xp.reshape(x, (6,), copy=False), M)
    assert not np.shares_memory(xp.reshape(x, (6,), copy=True), M)


@pytest.mark.parametrize(
    ("expression", "kind", "text"),
    [
        ("xp.asarray([1], copy=False)", ValueError, "without a copy"),
        ("xp.asarray(M.astype('>f4'), copy=False)", ValueError, "without a copy"),
        ("xp.asarray(x, dtype=xp.float64, copy=False)", ValueError, "without a copy"),
        ("xp.asarray(x, device='interp', copy=False)", ValueError, "without a copy"),
        ("xp.reshape(x.T, (6,), copy=False)", ValueError, "without a copy"),
        ("xp.take(x, xp.asarray([0]))", ValueError, "take needs an axis"),
        ("xp.squeeze(x, 0)", ValueError, "to have size 1"),
        ("xp.expand_dims(x, 3)", IndexError, "got axis 3"),
    ],
)
def test_errors_have_the_standard_types(expression, kind, text):
    with pytest.raises(kind, match=text):
        eval(expression, {"xp": xp, "x": xp.asarray(M), "M": M})


def test_arrays_go_to_the_device_that_is_named():
    x = xp.ones(2, device="interp")
    assert (x.device, xp.zeros_like(x).device, xp.zeros_like(x, device="cpu").device) == ("interp", "interp", "cpu")


def test_the_namespace_describes_itself():
    info = xp.__array_namespace_info__()
    assert info.default_device() in info.devices()
    assert info.default_dtypes()["real floating"] == xp.asarray(1.0).dtype
    assert list(info.dtypes(kind=("bool", "real floating"))) == ["bool", "float32", "float64"]
    most = info.capabilities()["max dimensions"]
    assert xp.zeros((1,) * most).ndim == most
    with pytest.raises(tfc.Error, match="axes"):
        xp.zeros((1,) * (most + 1))
