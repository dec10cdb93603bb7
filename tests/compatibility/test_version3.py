"""An object with several traces and a file of weights, as it was stored."""

import platform
import shutil
from pathlib import Path

import pytest
from conftest import link_with_runtime, run

STORED = Path(__file__).parent / "version3"


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the object holds x86-64 code")
def test_an_object_maps_its_weights_and_chooses_among_traces(tfc):
    shutil.copytree(STORED, ".", dirs_exist_ok=True)
    link_with_runtime("main.c", "history.o")
    # Each line has a call's status, and then its result.
    assert run("./main").splitlines() == ["0: -21", "0: 85", "0: 214"]
