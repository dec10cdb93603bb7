"""What is legal and nearly always a mistake warns once for each place, or in strict mode fails."""

from pathlib import Path

import pytest

STEP = "def step(x):\n    for _ in range(30):\n        x = sin(x) + 1\n    return x\n"


def unrolled(body, rounds=100):
    """A script whose host loop, on line 6, is unrolled into the trace."""
    return f"{STEP}def f(x, kept):\n    for i in range({rounds}):\n        {body}\n    return 0\njit(f)(ones([2]), [])"


# Each has a script, the line of its warning, and a part of the advice.
TRAPS = [
    ("jit(lambda x: grad(sum(x * x), x[0]))(ones([2]))", 1, "grad(y, w)[0]"),
    ("x = ones([2, 3])\nx.max(0)", 2, "x.max(axis=0)"),
    ("ones([2, 3]).min(1)", 1, "x.min(axis=1)"),
    ("q = ones([2, 2])\nattention(q, q, q, mask=array([1, 0]))", 2, "mask != 0"),
    ("cross_entropy(ones([4, 3]), ones([4, 1]))", 1, "astype(i64)"),
    (unrolled("x = step(x)"), 6, "loop(100)"),
]

# Code that looks like one of the traps, but is fine.
SOUND = [
    "w = variable(1.0)\njit(lambda x, unused: grad(sum(x), [w, unused, x]))(ones([2]), ones([2]))",
    "w = variable(1.0)\ndef f(x):\n    w.assign(w * 2)\n    return grad(x, w)\njit(f)(ones([2]))",
    "def f(x):\n    h = x * 2\n    return grad((h > 0) * x + stop_gradient(h), h)\njit(f)(ones([2]))",
    "grad(lambda p: sum(p[0]))([ones([2]), ones([2])])",
    "x = ones([2, 3])\nx.max(axis=0), x.max(), x.max(0.0), x.min(x), max(x, 0)",
    "q = ones([2, 2])\nattention(q, q, q, mask=array([True, False])), attention(q, q, q, mask=array([0, -inf]))",
    "cross_entropy(ones([4, 3]), ones([4, 3])), cross_entropy(ones([4, 1]), ones([4, 1]))",
    unrolled("x = step(x)", rounds=99),
    unrolled("x = sin(x)"),
    unrolled("x = step(x) + i"),
    unrolled("kept.append(step(x))"),
    unrolled("x = concat([step(x), x[:1]])"),
]


@pytest.mark.parametrize(("code", "line", "advice"), TRAPS)
def test_a_trap_warns_with_its_line_and_advice(tfc, code, line, advice):
    Path("a.tfc").write_text(code)
    done = tfc("run", "a.tfc")
    assert done.returncode == 0
    assert done.stderr.startswith(f"a.tfc:{line}:")
    assert done.stderr.count("warning: ") == 1
    assert advice in done.stderr
    strict = tfc("run", "--strict", "a.tfc")
    assert strict.returncode == 1
    assert strict.stderr.startswith(done.stderr.replace("warning: ", "error: "))


@pytest.mark.parametrize("code", SOUND)
def test_sound_code_does_not_warn(tfc, code):
    assert tfc.output("run", "--strict", "-e", code) == ""


def test_each_place_warns_once_and_keeps_its_result(tfc):
    done = tfc("run", "-e", "x = array([-1, 2])\nfor _ in range(3):\n    y = x.max(0)\nprint(y, x.max(0))")
    assert done.stdout == "[0 2] [0 2]\n"
    assert [line.split(":")[1] for line in done.stderr.splitlines()] == ["3", "4"]


def test_the_environment_and_the_script_can_be_strict(tfc, monkeypatch):
    assert "error: x.max(0)" in tfc.error("set_strict(True)\nones([2]).max(0)")
    monkeypatch.setenv("TFC_STRICT", "1")
    assert "error: x.max(0)" in tfc.error("ones([2]).max(0)")
    assert tfc("run", "-e", "set_strict(False)\nones([2]).max(0)").returncode == 0


def test_a_handler_takes_warnings_from_the_error_stream(tfc):
    printed = tfc.run("set_warning_handler(print)\nones([2]).max(0)")
    assert ":2:" in printed.split("warning: x.max(0)")[0]
    without_handler = tfc("run", "-e", "set_warning_handler(print)\nset_warning_handler(None)\nones([2]).max(0)")
    assert "warning" in without_handler.stderr
