"""Tensors, the library's names, and the arrays of other libraries."""

import copy
import gc
import inspect
import pickle
import pydoc
import weakref

import numpy as np
import pytest

import tfc

M = np.arange(6, dtype=np.float32).reshape(2, 3)
NUMPY_DTYPES = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64".split()


@pytest.mark.parametrize(
    "expression",
    [
        "x + 1, 1 - x, x * x, 2 / (x + 1), x // 2, x % 4, x ** 2, 2 ** x, -x, +x, abs(-x), x @ x.T",
        "x < 2, 2 <= x, x == 3, x != 3, (x > 1) & (x < 4), ~(x > 1), (x > 1) ^ True",
        "x[1], x[:, -1], x[::-1, None, 1:], x[..., 0], x[[1, 0], [0, 2]], x[x > 2], x[np.array([1])], x[np.int64(1)]",
        "x.max(0), x.min(1), x.max(), x.sum(axis=0), x.reshape(3, 2), x.astype('int32'), x.astype(np.float64)",
        "M + x, x - M, M @ x.T, np.float32(2) * x, divmod(x, 2)[1]",
    ],
)
def test_expressions_mean_what_they_do_in_numpy(expression):
    def run(x):
        return eval(expression, globals(), {"x": x})

    for ours in (run(tfc.array(M)), tfc.jit(run)(M)):
        for got, want in zip(ours, run(M), strict=True):
            assert isinstance(got, tfc.Tensor)
            np.testing.assert_allclose(got.numpy(), want, rtol=1e-6, strict=True)


def test_a_tensor_serves_as_a_python_value():
    x = tfc.array(M)
    assert (x.shape, x.ndim, x.size, x.dtype, x.device, len(x)) == ((2, 3), 2, 6, tfc.float32, "cpu", 2)
    assert (float(x[1, 1]), int(x[1, 2] + 0.5), bool(x[0, 0]), f"{x[0, 1]:.2f}") == (4.0, 5, False, "1.00")
    assert ["a", "b"][tfc.array(1)] == "b" and 4 in x and 9 not in x
    assert [row.tolist() for row in x] == M.tolist()
    assert tfc.array(2**64 - 1, tfc.u64).item() == 2**64 - 1
    assert repr(x) == "Tensor([[0. 1. 2.]\n        [3. 4. 5.]], dtype=f32)"
    assert x.dtype == np.float32 and x.dtype != np.float64 and np.sum(x, axis=0).tolist() == [3, 5, 7]
    assert tfc.jit(lambda x: x / np.sqrt(x.shape[0] + 2))(x)[1, 1].item() == 2
    assert "shape=(0, 3)" in repr(x[:0])
    assert [tfc.zeros(1, kind).dtype for kind in (float, int, bool, np.uint8)] == [tfc.f64, tfc.i64, tfc.bool, tfc.u8]


def test_assigning_items_changes_one_object():
    x = tfc.zeros(3)
    same, view, shared = x, x[:], x.numpy()
    x[1] = 5
    x[2:] += 1
    assert (same.tolist(), view.tolist(), shared.tolist()) == ([0, 5, 1], [0, 0, 0], [0, 0, 0])


def test_a_variable_is_assigned_in_place():
    v = same = tfc.variable(tfc.zeros(2))
    v += 1
    v[0] = 7
    assert isinstance(v, tfc.Variable) and same.tolist() == [7, 1]


@pytest.mark.parametrize("dtype", NUMPY_DTYPES)
def test_numpy_shares_memory_both_ways(dtype):
    whole = np.arange(24).reshape(4, 6).astype(dtype)
    for view in (whole, whole.T, whole[::-1, 1::2], np.broadcast_to(whole[0], (3, 6)), whole[1, 2, ...]):
        back = np.asarray(tfc.asarray(view))
        np.testing.assert_array_equal(back, view, strict=True)
        assert np.shares_memory(back, whole) and not back.flags.writeable
        np.testing.assert_array_equal(np.from_dlpack(tfc.from_dlpack(view)), view, strict=True)


def test_odd_layouts_are_copied():
    packed = np.zeros(3, [("tag", "u1"), ("x", "f4")])
    packed["x"] = [1, 2, 3]
    assert tfc.sum(packed["x"]).item() == tfc.sum(np.array([1, 2, 3], ">f4")).item() == 6
    assert bytes(tfc.array([[1, 2], [3, 4]], tfc.u8).T) == bytes([1, 3, 2, 4])


def test_only_asarray_sees_later_writes_to_a_numpy_array():
    source = np.ones(3, np.float32)
    assigned, stored = tfc.variable(tfc.zeros(3)), tfc.variable(tfc.zeros(3))
    assigned.assign(source)
    tfc.jit(lambda x: stored.assign(x))(source)
    captures = tfc.jit(lambda x: x + source)
    captures(0.0)
    kept = [tfc.array(source), tfc.variable(source), assigned, stored, tfc.jit(lambda x: x)(source)]
    view = tfc.asarray(source)
    source[:] = 9
    assert [x.tolist() for x in [*kept, captures(0.0)]] == [[1, 1, 1]] * 6
    assert view.tolist() == [9, 9, 9]


def test_shared_memory_lives_as_long_as_either_side():
    source = np.ones(3)
    alive = weakref.ref(source)
    x = tfc.asarray(source)
    x.__dlpack__()  # A capsule that nobody consumes must let go of the memory too.
    del source
    assert alive() is not None
    del x
    gc.collect()
    assert alive() is None


def test_values_can_be_pickled_and_copied():
    v = tfc.variable(M)
    nest = [tfc.array(M).T, tfc.array([1.5], tfc.bf16), tfc.zeros([0, 2], tfc.bool), tfc.jagged(M, [0, 1, 2]), v, v]
    for back in (pickle.loads(pickle.dumps(nest)), copy.deepcopy(nest)):
        assert list(map(repr, back)) == list(map(repr, nest))
        assert back[4] is back[5] and back[4] is not v
    assert pickle.loads(pickle.dumps((tfc.f32, tfc.sqrt))) == (tfc.f32, tfc.sqrt)


def test_functions_take_jagged_tensors_or_refuse_them_by_name():
    rows = tfc.jagged(np.array([1.0, 2.0, 3.0]), [0, 1, 3])
    assert tfc.max(rows * 2 + 1, 1).tolist() == [3, 7]
    assert tfc.mse_loss(rows, y=rows + 2).item() == 4
    assert tfc.map_rows(lambda row: row - row.mean(), rows).values.tolist() == [0, -0.5, 0.5]
    with pytest.raises(TypeError, match="flip needs a tensor or a number for 'x', but got a jagged tensor"):
        tfc.flip(rows)


def test_functions_describe_themselves():
    assert list(inspect.signature(tfc.flip).parameters) == ["x", "axis"]
    page = pydoc.render_doc(tfc.flip, renderer=pydoc.plaintext)
    assert "Reverses these axes" in page and "axis" in page
    for name, value in vars(tfc).items():
        if callable(value) and not name.startswith("_") and not isinstance(value, type | tfc.DType):
            assert value.__doc__ and inspect.signature(value), name


def test_files_take_paths(tmp_path):
    tfc.save(tmp_path / "a.safetensors", {"m": M})
    assert tfc.load(tmp_path / "a.safetensors")["m"].tolist() == M.tolist()
