"""The command line's arguments and exit statuses, `plot`, and tools/check_layers.py."""

import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest


def test_arguments_and_options_mix(tfc):
    Path("a.tfc").write_text("print(args, default_device(), thread_count())")
    words = ["run", "a.tfc", "one two", "--device", "interp", "[3]", "--threads", "1"]
    assert tfc.output(*words) == "['one two', '[3]'] interp 1\n"
    assert tfc.output("run", "-e", "print(args)", "--", "-x") == "['-x']\n"
    assert tfc.output("run", "a.tfc", "cache", "-3", "--", "-x", "run").startswith("['cache', '-3', '-x', 'run']")


def test_the_environment_sets_the_device(tfc, monkeypatch):
    monkeypatch.setenv("TFC_DEVICE", "sim")
    assert tfc.run("print(ones([1]).device)") == "sim\n"


@pytest.mark.parametrize(
    "words", ["run", "fly", "run a.tfc --device tpu", "run a.tfc --threads 0", "--what", "run a.tfc --devcie cpu"]
)
def test_wrong_usage_is_status_2(tfc, words):
    done = tfc(*words.split())
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr


def test_a_missing_script_or_gpu_is_status_1(tfc):
    done = tfc("run", "none.tfc")
    assert (done.returncode, done.stderr) == (1, "error: cannot read 'none.tfc': No such file or directory\n")
    done = tfc("run", "-e", "1", "--device", "cuda:99")
    assert done.returncode == 1 and "cuda" in done.stderr.lower()


def test_the_version_the_help_and_the_devices_are_printed(tfc):
    assert tfc.output("--version").startswith("tfc 0.")
    assert "run" in tfc.output("--help")
    assert {line[:3] for line in tfc.output("devices").splitlines()} == {"cpu", "cud", "int", "sim"}


def test_plot_keeps_text_as_text(tfc):
    tfc.run("plot('a.svg', {'a<b': [1, nan, 3], '&': ones([3])}, x=[0, 1, 2], title='</text>', log_y=True)")
    texts = {element.text for element in ElementTree.parse("a.svg").iter()}
    assert {"a<b", "&", "</text>", "2"} <= texts
    assert "nan" not in Path("a.svg").read_text()


def test_the_layer_check_finds_a_breach(tfc):
    sources = {
        "compiler/a.h": "",
        "stdlib/b.cpp": '#include "compiler/a.h"',
        "runtime/c.h": "#include <llvm/X.h>",
    }
    for path, text in sources.items():
        Path(path).parent.mkdir()
        Path(path).write_text(text)
    done = subprocess.run([sys.executable, tfc.root / "tools/check_layers.py", "."], capture_output=True, text=True)
    assert done.returncode == 1
    assert [line.split(":")[0] for line in done.stderr.splitlines()] == ["runtime/c.h", "stdlib/b.cpp"]
