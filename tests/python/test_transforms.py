"""`jit`, `grad` and the other transforms, on Python's nests."""

import copy
import dataclasses
import enum
import gc
import typing
import weakref

import numpy as np
import pytest

import tfc


@dataclasses.dataclass(frozen=True)
class Layer:
    weight: tfc.Tensor
    bias: tfc.Tensor
    power: int = dataclasses.field(default=1, metadata={"static": True})

    def __call__(self, x):
        return (x * self.weight + self.bias) ** self.power


class Pair(typing.NamedTuple):
    first: object
    second: object


def counting(f):
    """The function under jit, and a list that grows with each trace."""
    traces = []

    def counted(*arguments, **keywords):
        traces.append(0)
        return f(*arguments, **keywords)

    return tfc.jit(counted), traces


def test_one_trace_serves_all_sizes_and_numbers():
    f, traces = counting(lambda x, k: (x[:k] * 2).sum())
    assert [f(np.ones(n), k).item() for n, k in [(3, 2), (9, 5), (40, 7)]] == [4, 10, 14]
    assert len(traces) == 1


def test_nests_keep_their_form():
    nest = {"a": [tfc.ones(2), Pair(np.ones(1), None)], "b": (Layer(tfc.array(2.0), tfc.array(3.0), 2), "text")}
    back = tfc.jit(lambda nest: nest)(nest)
    assert type(back["a"][1]) is Pair and back["b"][0].power == 2 and back["b"][1] == "text"
    gradient = tfc.jit(tfc.grad(lambda nest: nest["b"][0](nest["a"][0]).sum()))(nest)
    assert (gradient["b"][0].weight.item(), gradient["a"][0].tolist()) == (20, [20, 20])
    assert gradient["a"][1].first.tolist() == [0]
    stacked = Layer(tfc.array([1.0, 2.0]), tfc.array([0.0, 1.0]))
    assert tfc.vmap(lambda layer, x: layer(x), in_axes=(0, None))(stacked, 3.0).tolist() == [3, 7]


def test_transforms_compose():
    def f(x):
        return (x**3).sum()

    x = np.array([1.0, 2.0])
    assert tfc.hessian(f)(x).tolist() == [[6, 0], [0, 12]]
    assert tfc.jvp(f, x, np.ones(2))[1].item() == 15
    assert tfc.value_and_grad(tfc.checkpoint(f))(x)[1].tolist() == [3, 12]
    clipped = tfc.custom_grad(f, lambda arguments, result, cotangent: tfc.ones_like(arguments[0]))
    assert tfc.grad(clipped)(x).tolist() == [1, 1]
    assert tfc.jit(lambda x: tfc.loop(3, x, lambda i, x: x + i))(x).tolist() == [4, 5]
    assert tfc.grad(f).__name__ == "f"


def test_questions_about_sizes_are_answered_and_guarded():
    def pick(x, y):
        assert x.shape == y.shape
        return x + len(y) if x.shape[0] > 2 and not x.shape[0] % 2 else x

    f, traces = counting(pick)
    assert [f(np.zeros(n), np.zeros(n))[0].item() for n in (2, 3, 5, 4, 6)] == [0, 0, 0, 4, 6]
    assert len(traces) == 4
    with pytest.raises(AssertionError):
        f(np.zeros(3), np.zeros(4))


def test_static_arguments_have_a_trace_for_each_value():
    class Mode(enum.Enum):
        A = 1
        B = 2

    @tfc.jit(static_argnames="scale")
    def f(x, axes: tfc.static, scale=1.0, mode=Mode.A):
        assert type(axes) is tuple and type(scale) in (int, float)
        return x.sum(axis=axes) * scale * mode.value

    x = np.arange(4).reshape(2, 2)
    assert [f(x, (0,)).tolist(), f(x, axes=(1,), mode=Mode.B).tolist()] == [[2, 4], [2, 10]]
    assert (f(x, (0,), 2).dtype, f(x, (0,), 2.0).dtype) == (tfc.i64, tfc.f32)


def test_annotations_check_arguments():
    @tfc.jit
    def f(x: tfc.f32["n", 2], y: typing.Annotated[tfc.Tensor, tfc.f32["n"]], k: tfc.i32 = 3):  # noqa: F821
        return k

    assert f(tfc.zeros([4, 2]), tfc.zeros(4)).dtype is tfc.i32
    with pytest.raises(tfc.Error, match="argument `y` must be f32.n. with n = 4"):
        f(tfc.zeros([4, 2]), tfc.zeros(5))


def test_a_model_trains_and_is_freed(tmp_path):
    class Model:
        def __init__(self):
            self.layer = Layer(tfc.variable(tfc.array(0.0)), tfc.variable(tfc.array(0.0)))
            self.optimizer = tfc.adam(self.layer, lr=0.1)
            self.predict = tfc.jit(self.forward)

        def forward(self, x):
            return self.layer(x)

        @tfc.jit
        def step(self, x, y):
            return self.optimizer.step(tfc.mse_loss(self.predict(x), y))

    x = np.linspace(-1, 1, 16, dtype=np.float32)
    model, other = Model(), Model()
    for _ in range(200):
        model.step(x, 3 * x + 1)
    other.optimizer.lr = 0.5
    other.step(x, -x)
    assert (model.layer.weight.item(), model.layer.bias.item()) == pytest.approx((3, 1), abs=1e-3)
    assert other.layer.weight.item() == pytest.approx(-0.5)
    tfc.save_checkpoint(tmp_path / "a.npz", model.layer)
    assert any(name.endswith("weight") for name in np.load(tmp_path / "a.npz"))
    alive = weakref.ref(model)
    del model
    gc.collect()
    assert alive() is None


def test_a_donated_tensor_is_overwritten():
    x = tfc.arange(1000.0) + 0
    address = x.numpy().ctypes.data
    y = tfc.jit(lambda x: x + 1)(tfc.donate(x))
    assert y.numpy().ctypes.data == address
    with pytest.raises(tfc.Error, match="after it was donated"):
        x + 1


def test_dicts_pair_up_by_key():
    x, other_order = {"a": tfc.array(1.0), "b": tfc.array(2.0)}, {"b": 1.0, "a": 0.0}

    def values(nest):
        return {key: value.item() for key, value in nest.items()}

    def scaled(d):
        return {"a": 2 * d["a"], "b": 3 * d["b"]}

    assert values(tfc.jvp(scaled, x, other_order)[1]) == {"a": 0, "b": 3}
    assert list(map(values, tfc.vjp(scaled, x, other_order))) == [{"a": 2, "b": 6}, {"a": 0, "b": 3}]
    ruled = tfc.custom_grad(lambda d: d["a"], lambda arguments, y, cotangent: [{"b": cotangent, "a": 0 * cotangent}])
    assert values(tfc.grad(ruled)(x)) == {"a": 0, "b": 1}
    assert values(tfc.loop(2, x, lambda i, d: {"b": d["b"] + 1, "a": d["a"]})) == {"a": 1, "b": 4}
    mapped = tfc.vmap(lambda d: d["a"] + d["b"], in_axes=({"b": None, "a": 0},))
    assert mapped({"a": np.ones(2), "b": 2.0}).tolist() == [3, 3]
    params = {key: tfc.variable(value) for key, value in x.items()}
    tfc.sgd(params, lr=1).apply({key: tfc.array(value) for key, value in other_order.items()})
    assert values(params) == {"a": 1, "b": 1}
    with pytest.raises(tfc.Error, match="keys"):
        tfc.jvp(scaled, x, {"a": 1.0, "c": 1.0})


def test_each_object_has_its_own_traces():
    class Model(dict):
        def __init__(self, value):
            self.weight = tfc.variable(tfc.array(value))
            self.bound = tfc.jit(self.plain)

        def plain(self):
            return self.weight + 0

        compiled = tfc.jit(plain)

    first, second = Model(1), Model(2)
    assert (first.compiled().item(), second.compiled().item()) == (1, 2)
    third = copy.deepcopy(first)
    third.weight += 5
    assert (first.bound().item(), third.bound().item()) == (1, 6)


def test_traces_for_functions_that_are_gone_are_freed():
    apply = tfc.jit(lambda f, x: f(x))
    before = tfc.counters()["bytes_in_use"]
    for _ in range(10):
        apply(lambda x, table=np.ones(1 << 17): x + table, 1.0)  # noqa: B008
    # Each lambda's trace holds a table of 1 MiB.
    assert tfc.counters()["bytes_in_use"] - before < 3 << 20
