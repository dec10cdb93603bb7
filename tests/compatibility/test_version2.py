"""Objects with complex tensors: the stored one, and the same script as this build compiles it."""

import platform
import shutil
from pathlib import Path

import pytest
from conftest import link_with_runtime, run

STORED = Path(__file__).parent / "version2"


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the object holds x86-64 code")
@pytest.mark.parametrize("compile_again", [False, True])
def test_an_object_takes_and_gives_complex_tensors(tfc, compile_again):
    shutil.copytree(STORED, ".", dirs_exist_ok=True)
    if compile_again:
        tfc.output("compile", "spectra.tfc")
    link_with_runtime("main.c", "spectra.o")
    # Each line has a call's status, and then its results.
    assert run("./main").splitlines() == ["0: 0 5 4", "0: 9 2", "0: -4 3"]
