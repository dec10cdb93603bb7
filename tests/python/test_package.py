"""The package as a wheel installs it, with its examples, and what is generated from the table of bindings."""

import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import nbclient
import nbformat
import pytest
from conftest import BUILD, ROOT, run

EXAMPLES = ROOT / "examples" / "python"


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("site-packages")
    run("cmake", "--install", BUILD, "--component", "python", "--prefix", prefix)
    return prefix


@pytest.fixture
def python(installed, tmp_path, monkeypatch):
    """Runs Python in an empty folder, with the installed package alone."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(installed))
    return lambda *words: run(sys.executable, *words)


def test_it_uses_its_own_library_and_imports_no_other(python, installed):
    code = "import sys, tfc; print(open('/proc/self/maps').read(), {'numpy', 'torch'} & {*sys.modules})"
    printed = python("-c", code)
    assert f"{installed}/tfc/lib/libtfc.so" in printed and printed.endswith("set()\n")
    assert python("-m", "tfc", "run", "-e", "print(sum(arange(4)))") == "6\n"


def test_fashion_learns(python):
    assert float(python(EXAMPLES / "fashion.py").split()[-1]) >= 0.855


def test_a_pytorch_model_trains_as_its_pure_form_does(python):
    pytest.importorskip("torch")
    first, last, _ = map(float, re.findall(r"0\.\d+", python(EXAMPLES / "torch_ops.py")))
    assert last < first / 2


def test_the_notebook_fits_its_simulation(python):
    notebook = nbformat.read(EXAMPLES / "fit_a_simulation.ipynb", as_version=4)
    nbclient.execute(notebook, cwd=".")
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert sum("image/png" in output.get("data", {}) for output in outputs) == 3
    printed = "".join(output.get("text", "") for output in outputs)
    assert [float(x) for x in re.findall(r"0\.\d+", printed)] == pytest.approx([0.15, 0.1], abs=0.011)


LINE_MODEL = """
import tfc
weights = tfc.variable(tfc.zeros([3]))
optimizer = tfc.adam([weights], lr=0.1)

@tfc.jit
def predict(x: tfc.f32["n", 3]):
    return x @ weights

@tfc.script
def step(x: tfc.f32["n", 3], y: tfc.f32["n"]):
    return optimizer.step(tfc.mse_loss(predict(x), y))

tfc.save_compiled("line.o", [predict, step])
assert "model.py:8" in tfc.explain(predict, sizes={"n": 100})
print(*tfc.runtime_flags())
"""


def test_an_export_has_the_header_of_tfc_compile_and_trains_from_c(python):
    from_c = ROOT / "examples" / "from_c"
    python("-m", "tfc", "compile", from_c / "line.tfc", "-o", "line.o")
    header = Path("line.h").read_text()
    Path("model.py").write_text(LINE_MODEL)
    flags = python("model.py").split()
    assert Path("line.h").read_text() == header
    run(os.environ.get("CC", "cc"), "-I.", from_c / "main.c", "line.o", *flags, "-o", "line")
    assert run("./line") == "loss 0.0000, weights 2.00 -1.00 3.00\n"


def test_generated_files_are_current():
    generator = runpy.run_path(ROOT / "tools" / "generate_reference.py")
    for path, text in generator["generated_files"]().items():
        assert path.read_text() == text, "run tools/generate_reference.py"


def test_the_stubs_catch_a_wrong_argument(python):
    Path("user.py").write_text("import tfc\nx = tfc.zeros(3).sum() + 1\nreveal_type(x)\ntfc.softmax(x, axis='last')\n")
    printed = subprocess.run([sys.executable, "-m", "mypy", "user.py"], capture_output=True, text=True).stdout
    assert 'Revealed type is "tfc._core.Tensor"' in printed
    assert re.findall(r"(\S+): error", printed) == ["user.py:4"]
