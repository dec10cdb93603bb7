"""`prepare`, with Python's ways to pass arguments."""

import contextlib

import numpy as np
import pytest

import tfc


@contextlib.contextmanager
def nothing_is_compiled():
    before = tfc.counters()
    yield
    after = tfc.counters()
    assert [after[name] - before[name] for name in ("traces", "plans", "compiles")] == [0, 0, 0]


def test_calls_by_position_and_by_keyword_are_both_ready():
    @tfc.jit(static_argnames="power")
    def f(x: tfc.f32["n", 3], shift: int, power, scale=2.0):  # noqa: F821
        return tfc.sum(x**power, axis=0) * scale + shift

    f.prepare(power=2, n=[1, 16], shift=(0, 9))
    for n in (1, 2, 16, 50):
        x = np.arange(3 * n, dtype=np.float32).reshape(n, 3)
        with nothing_is_compiled():
            results = [f(x, 4, 2), f(power=2, shift=4, x=x), f(np.asfortranarray(x), 4, power=2)]
        for result in results:
            np.testing.assert_allclose(result, (x**2).sum(0) * 2 + 4, rtol=1e-6)


def test_a_method_takes_its_object_as_an_example():
    class Model:
        def __init__(self):
            self.weight = tfc.variable(tfc.ones([3]))

        @tfc.jit
        def predict(self, x: tfc.f32["n", 3]):  # noqa: F821
            return x @ self.weight

    model = Model()
    with pytest.raises(tfc.Error, match="an example of 'self'"):
        model.predict.prepare(n=[1, 8])
    Model.predict.prepare(model, n=[1, 8])
    x = tfc.ones([5, 3])
    with nothing_is_compiled():
        result = model.predict(x)
    assert result.tolist() == [3] * 5


def test_a_function_that_needs_the_value_of_a_size_is_refused():
    @tfc.jit
    def f(x: tfc.f32["n"]):  # noqa: F821
        return sum(x[i] for i in range(len(x)))

    with pytest.raises(tfc.Error, match="reads the size 'n'"):
        f.prepare(n=[1, 8])


def test_an_exception_in_the_function_keeps_its_type():
    @tfc.jit
    def f(x: tfc.f32["n"]):  # noqa: F821
        return {}["missing"]

    with pytest.raises(KeyError):
        f.prepare(n=[1, 8])
