"""What tfc 0.1 stored still opens, and the programs that were written against it still run."""

import platform
from pathlib import Path

import pytest
from conftest import link_with_runtime, run

STORED = Path(__file__).parent / "version1"


def test_training_resumes_from_stored_checkpoints(tfc):
    resumed = tfc.output("run", STORED / "training.tfc", "resume", STORED)
    assert resumed.split() == ["adam.safetensors", "sgd.safetensors", "rmsprop.npz"]


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the object holds x86-64 code")
def test_a_stored_object_runs_on_this_runtime(tfc):
    link_with_runtime(STORED / "main.c", STORED / "net.o")
    # Each line has a call's status, and then its results or its error.
    assert run("./main").splitlines() == [
        "0: 402",
        "4: net.tfc:10:17: error: index 2 is out of range for size 2",
        "0: 31 402",
        "0: 0 1 2",
    ]
