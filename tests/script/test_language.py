"""The script language on host values, for which Python is the reference."""

import subprocess
import sys
from pathlib import Path

import pytest

SUBSET = Path(__file__).with_name("python_subset.txt")


def test_agrees_with_python(tfc):
    python = subprocess.run([sys.executable, "-X", "utf8", SUBSET], capture_output=True, text=True, check=True)
    assert tfc.output("run", SUBSET).splitlines() == python.stdout.splitlines()


@pytest.mark.parametrize(
    "text",
    [b"\xef\xbb\xbfif 1:\r\n\tprint(5)\r\n", b"if 1:\r  print(5)", b"#!tfc\n\nif 1:\n  \n # x\n    print(5)\n  "],
)
def test_reads_files_as_editors_save_them(tfc, text):
    Path("a.tfc").write_bytes(text)
    assert tfc.output("run", "a.tfc") == "5\n"


def test_imports_a_neighbour_once(tfc):
    Path("lib").mkdir()
    Path("lib/shapes.tfc").write_text("print(__name__)\nside = 3\ndef area(): return side * side")
    Path("lib/main.tfc").write_text(
        "import shapes as s\nfrom shapes import area as f\nfrom shapes import *\ns.side = 4\nprint(s.area(), f(), side)"
    )
    assert tfc.output("run", "lib/main.tfc") == "shapes\n16 16 3\n"


def test_an_import_cycle_is_an_error(tfc):
    Path("other.tfc").write_text("import bad")
    assert "imports itself" in tfc.error("import other")


def test_deep_and_circular_values_are_freed(tfc):
    assert tfc.run("x = []\nfor i in range(300000): x = [{1: x}]\nx = [0]\nx[0] = x\nprint(len(x))") == "1\n"


def test_every_name_has_help(tfc):
    listing = tfc.run("help()").splitlines()
    names = [name for line in listing if line.startswith(" ") for name in line.split()]
    assert {"jit", "sum", "atomic_add", "load", "pi"} <= set(names)
    texts = tfc.run(f"for name in {names}:\n  help(name)\n  print('----')").split("----\n")[:-1]
    for name, text in zip(names, texts, strict=True):
        first, *explanation = text.strip().splitlines()
        is_function = first.startswith(f"{name}(")
        assert explanation or not is_function, name


def test_a_chain_of_closures_is_freed(tfc):
    code = "def wrap(g): return lambda: g()\nf = None\nfor i in range(200000): f = wrap(f)\nf = None\nprint(1)"
    assert tfc.run(code) == "1\n"


AT_A_LIMIT = {
    "brackets": "x = " + "(" * 200 + "1" + ")" * 200,
    "signs": "x = " + "-" * 200 + "1",
    "with": "".join(" " * i + "with region('a'):\n" for i in range(200)) + " " * 200 + "pass",
    "calls": "def f(n): return n and f(n - 1)\nf(999)",
    "calls in enumerate": "def f(n):\n  for i, x in enumerate([n]):\n    if n: f(n - 1)\nf(300)",
}


@pytest.mark.parametrize("kind", AT_A_LIMIT)
def test_accepts_what_is_within_a_limit(tfc, kind):
    assert tfc.run(AT_A_LIMIT[kind]) == ""
