"""Bad input is an exception that says what to write, and the interpreter goes on."""

import dataclasses
import inspect
import subprocess
import sys
import threading

import numpy as np
import pytest

import tfc

X = np.ones(3, np.float32)


def escaped():
    """A traced tensor that has outlived its trace."""
    kept = []
    tfc.jit(lambda x: kept.append(x))(X)
    return kept[0]


def assigns_outer_tensor():
    outer = tfc.zeros(3)
    tfc.jit(lambda x: outer.__setitem__(0, x[0]))(X)


class Opaque:
    def __call__(self):
        pass


@dataclasses.dataclass
class Mutable:
    x: object

    @tfc.jit
    def bump(self):
        self.x = self.x + 1


def assigns_to_a_temporary():
    x = tfc.zeros([2, 2])
    x[0][1] = 5


def holds_itself():
    ring = []
    ring.append(ring)
    return ring


@pytest.mark.parametrize(
    "mistake, kind, text",
    [
        (lambda: tfc.sqrt("a"), TypeError, "sqrt needs a tensor or a number for 'x', but got 'a'"),
        (lambda: tfc.sqrt(object()), TypeError, "for 'x', but got an object"),
        (lambda: tfc.sum(X, axes=0), TypeError, "did you mean 'axis'"),
        (lambda: tfc.sum(np.array(["a"])), TypeError, "convert it with astype"),
        (lambda: tfc.sum(np.ma.masked_array(X)), TypeError, "x.filled"),
        (lambda: tfc.array(10**50), tfc.Error, "convert this one with float"),
        (lambda: tfc.jit(lambda x: x)(holds_itself()), tfc.Error, "holds itself"),
        (lambda: tfc.jit(lambda x: x)(threading.Event()), TypeError, "make it a dataclass"),
        (lambda: tfc.jit(lambda x: iter([x]))(X), TypeError, "return tensors in tuples"),
        (lambda: tfc.jit(lambda x: x, static_argnums=0)(X), TypeError, "as a plain argument"),
        (lambda: tfc.jit(lambda x: x, static_argnames="y"), TypeError, "no parameter 'y'"),
        (lambda: tfc.array(X).to("sim") + X, tfc.Error, "move them with `to`"),
        (lambda: tfc.array(X)[3], IndexError, "out of range"),
        (lambda: tfc.array(X).shap, AttributeError, "did you mean 'shape'"),
        (lambda: escaped() + 1, tfc.Error, "return it"),
        (lambda: np.asarray(escaped()), tfc.Error, "return it"),
        (lambda: escaped().shape, tfc.Error, "return it"),
        (lambda: tfc.jit(lambda x: x if x[0] > 0 else -x)(X), tfc.Error, "@tfc.script"),
        (lambda: tfc.jit(lambda x: float(x[0]))(X), TypeError, "astype"),
        (lambda: tfc.jit(lambda x: np.sin(x))(X), TypeError, "use tfc's functions"),
        (lambda: tfc.kernel(1, 1).__enter__(), tfc.Error, "@tfc.script"),
        (lambda: tfc.jit(lambda x: 0)(Opaque()), TypeError, "make it a dataclass"),
        (lambda: tfc.grad(lambda m: 0.0)({"m": Opaque()}), TypeError, "cannot reach the tensors in a Opaque"),
        (lambda: Mutable(X).bump(), TypeError, "make the field a variable"),
        (assigns_to_a_temporary, tfc.Error, "no name"),
        (assigns_outer_tensor, tfc.Error, "make it a tfc.variable"),
    ],
)
def test_a_mistake_is_named(mistake, kind, text):
    with pytest.raises(kind, match=text) as caught:
        mistake()
    assert isinstance(caught.value, tfc.Error) and caught.value.filename == __file__
    assert tfc.sum(X).item() == 3 and not tfc.is_tracing()


def test_a_failed_check_names_the_line_that_was_traced():
    @tfc.jit
    def pick(x, i):
        return x[i], inspect.currentframe().f_lineno

    line = pick(X, np.array([0]))[1]
    with pytest.raises(tfc.Error, match=f"test_errors.py:{line}: error: index 7") as caught:
        pick(X, np.array([7]))
    assert caught.value.lineno == line


def test_a_users_exception_passes_through_unchanged():
    raised = KeyError("mine")

    def fails(i):
        raise raised

    with pytest.raises(KeyError) as caught:
        tfc.jit(tfc.grad(lambda x: tfc.tabulate([2], fails)))(X)
    assert caught.value is raised
    assert "one device" in tfc.assert_fails(lambda: tfc.array(X).to("sim") + X)


def test_a_warning_is_a_python_warning_in_the_callers_file():
    with pytest.warns(tfc.Warning, match="was not computed from") as seen:
        tfc.jit(lambda x: tfc.grad(x.sum(), x * 2))(X)
    assert seen[0].filename == __file__


def run_python(tmp_path, code):
    (tmp_path / "program.py").write_text(code)
    done = subprocess.run([sys.executable, tmp_path / "program.py"], capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout


# `spin` never returns for a positive argument. The last line compiles it, with a negative one.
ENDLESS = """
import os, signal, threading, time, tfc
@tfc.script
def spin(x):
    while x.sum() >= 0:
        x = tfc.roll(x, 1)
    return x
spin(-tfc.ones(100_000))
"""


def test_other_threads_run_meanwhile_and_ctrl_c_stops_a_loop(tmp_path):
    code = """
try:
    threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT]).start()
    spin(tfc.ones(100_000))
except KeyboardInterrupt:
    print("stopped", spin(-tfc.ones(3)).tolist())
"""
    assert run_python(tmp_path, ENDLESS + code) == "stopped [-1.0, -1.0, -1.0]\n"


def test_the_process_exits_while_a_daemon_thread_is_inside(tmp_path):
    code = """
def busy():
    while True:
        tfc.zeros(3).sum()
threading.Thread(target=busy, daemon=True).start()
threading.Thread(target=spin, args=[tfc.ones(100_000)], daemon=True).start()
time.sleep(0.3)
"""
    run_python(tmp_path, ENDLESS + code)


def test_threads_may_share_functions_and_variables():
    total = tfc.variable(tfc.zeros(1000))
    add = tfc.jit(lambda x: total.assign(total + x))
    draws = []

    def work():
        for _ in range(500):
            add(np.ones(1000, np.float32))
            draws.append(tfc.randint(0, 2**62, []).item())

    threads = [threading.Thread(target=work) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert total.tolist() == [2000] * 1000 and len(set(draws)) == 2000
