"""`@tfc.script` and `load_script`."""

import dataclasses
import itertools
import math
import traceback

import numpy as np
import pytest

import tfc

LIMIT = 4.0


@dataclasses.dataclass
class Point:
    x: object
    y: object

    def __add__(self, other):
        return Point(self.x + other.x, self.y + other.y)

    def squared(self):
        return Point(self.x * self.x - self.y * self.y, 2 * self.x * self.y)


def escape(c, limit):
    """The Mandelbrot set's escape time, in at most `limit` rounds."""
    z, n = Point(0.0, 0.0), 0
    while n < limit and z.x * z.x + z.y * z.y < LIMIT:
        z = z.squared() + c
        n += 1
    return n


def test_a_loop_in_each_thread_means_what_it_does_in_python():
    traced = tfc.script(escape)
    image = tfc.jit(lambda x, y: tfc.tabulate([len(x), len(y)], lambda i, j: traced(Point(x[i], y[j]), 20)))
    x, y = np.linspace(-2, 1, 7), np.linspace(-1, 1, 5)
    assert image(x, y).tolist() == [[escape(Point(a, b), 20) for b in y] for a in x]


def test_branches_and_loops_have_gradients():
    scale = math.sqrt(4)

    @tfc.script
    def f(
        x: tfc.f64["n"],  # noqa: F821
        /,
        *extras: float,
        rounds: int = 3,
    ) -> tfc.Tensor:
        """Doubles what is positive."""

        def doubled(é: tfc.Tensor, by: dict[str, float] | None = None) -> tfc.Tensor:
            return é * scale

        total: float = sum(extras, 0.5)
        unused: int  # noqa: F842
        for i in range(x.shape[0]):
            if x[i] < 0:
                continue
            total += doubled(x[i]) * rounds
        return total + x.max(0) * isinstance(extras, tuple)

    x = np.array([1.0, -2.0, 3.0])
    assert f(x, 1.0).item() == 28.5
    assert tfc.grad(f)(x, rounds=1).tolist() == [2, 0, 3]
    assert f.__doc__ == "Doubles what is positive."


def test_a_script_function_can_launch_a_kernel():
    @tfc.script
    def histogram(x):
        counts = tfc.variable(tfc.zeros(3, tfc.i32))
        with tfc.kernel(tfc.ceil_divide(len(x), 32), 32) as t:
            i = t.group * 32 + t.thread
            if i < len(x):
                tfc.atomic_add(counts, x[i], 1)
        return counts

    assert histogram(np.arange(100) % 3).tolist() == [34, 33, 33]


def test_changes_to_lists_cross_both_ways():
    log = []

    def fill(items):
        items.append(2)

    @tfc.script
    def f(x):
        own = [1]
        fill(own)
        log.append(len(own))
        return x * sum(own)

    assert (f(tfc.array(2)).item(), log) == (6, [2])


def test_identity_and_iterators_are_pythons():
    mark = object()

    @tfc.script
    def f(x, activation):
        same = mark
        assert same is mark and activation is math.sin and int is int
        return [x * i + k for i, k in zip(itertools.count(), [10, 20])]

    assert [y.item() for y in f(tfc.array(1), math.sin)] == [10, 21]


def test_errors_show_the_line_that_the_evaluator_ran():
    def helper(x):
        raise KeyError("inner")

    @tfc.script
    def f(x, fails_in_python):
        if fails_in_python:
            helper(x)
        return x + tfc.zeros(7)

    for in_python, kind, line in [(True, KeyError, "helper(x)"), (False, tfc.Error, "return x + tfc.zeros(7)")]:
        with pytest.raises(kind) as caught:
            f(tfc.zeros(3), in_python)
        assert line in [frame.line for frame in traceback.extract_tb(caught.value.__traceback__)]


def test_an_assertion_is_checked_when_the_function_runs():
    @tfc.script
    def f(x):
        assert all(x > 0)
        return x

    f(np.ones(2))
    with pytest.raises(tfc.Error, match=r"assertion failed: all\(x > 0\)"):
        f(np.zeros(2))


def test_side_effects_and_syntax_that_a_trace_would_lose_are_refused():
    class Counter:
        count, seen = 0, []

    counter, total = Counter(), 0

    def changes_an_object(x):
        if x > 0:
            counter.count = 1

    def changes_a_list_of_an_object(x):
        counter.seen.append(1)

    def changes_a_record(x):
        Point(x, x).x = 1

    def assigns_an_outer_name(x):
        nonlocal total
        total = x

    def raises(x):
        raise ValueError

    for f, text in [
        (changes_an_object, "cannot change a Counter"),
        (changes_a_list_of_an_object, "belongs to an object"),
        (changes_a_record, "dataclasses.replace"),
        (assigns_an_outer_name, "use a tfc.variable"),
        (raises, "no 'raise'"),
        (lambda x: x, "def made"),
    ]:
        with pytest.raises(tfc.Error, match=text):
            tfc.script(f)(tfc.array(1))


def test_a_script_file_is_loaded(tmp_path):
    source = """\
gain = float(args[0])
count = variable(0)
@jit
def f(x):
  count.assign(count + 1)
  return x * gain
"""
    (tmp_path / "model.tfc").write_text(source)
    model = tfc.load_script(tmp_path / "model.tfc", ["2"])
    assert model.f(np.ones(2)).tolist() == [2, 2]
    model.gain = 3.0
    assert tfc.grad(model.f)(1.0).item() == 3
    assert model.count.item() == 2 and "f" in dir(model)
    with pytest.raises(AttributeError, match="did you mean 'gain'"):
        _ = model.gian
