"""Objects with complex tensors: the stored one, and the same script as this build compiles it."""

import os
import platform
import shutil
import subprocess
from pathlib import Path

import pytest

STORED = Path(__file__).parent / "version2"


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the object holds x86-64 code")
@pytest.mark.parametrize("is_fresh", [False, True])
def test_an_object_takes_and_gives_complex_tensors(tfc, is_fresh):
    shutil.copytree(STORED, ".", dirs_exist_ok=True)
    if is_fresh:
        tfc.output("compile", "spectra.tfc")
    libraries = [tfc.build / "runtime/libtfc_runtime.a", "-lstdc++", "-lm"]
    sources = ["main.c", "spectra.o", f"-I{tfc.root}/runtime/include"]
    subprocess.run([os.environ.get("CC", "cc"), *sources, *libraries, "-o", "main"], check=True)
    assert subprocess.check_output("./main", text=True).splitlines() == ["0: 0 5 4", "0: 9 2", "0: -4 3"]
