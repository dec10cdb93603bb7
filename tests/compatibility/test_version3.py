"""An object with several traces and a file of weights, as it was stored."""

import os
import platform
import shutil
import subprocess
from pathlib import Path

import pytest

STORED = Path(__file__).parent / "version3"


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the object holds x86-64 code")
def test_an_object_maps_its_weights_and_chooses_among_traces(tfc):
    shutil.copytree(STORED, ".", dirs_exist_ok=True)
    libraries = [tfc.build / "runtime/libtfc_runtime.a", "-lstdc++", "-lm"]
    sources = ["main.c", "history.o", f"-I{tfc.root}/runtime/include"]
    subprocess.run([os.environ.get("CC", "cc"), *sources, *libraries, "-o", "main"], check=True)
    assert subprocess.check_output("./main", text=True).splitlines() == ["0: -21", "0: 85", "0: 214"]
