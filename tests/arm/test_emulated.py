"""Programs that are built for AArch64 with the runtime alone, and run under QEMU."""

import platform
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from conftest import BUILD, ROOT, run

TOOLCHAIN = ROOT / "cmake/aarch64-linux-gnu.cmake"
HOST_TFC = f"-DTFC_EXECUTABLE={BUILD / 'tfc'}"

pytestmark = pytest.mark.skipif(
    not (shutil.which("qemu-aarch64") and shutil.which("aarch64-linux-gnu-g++")),
    reason="needs qemu-user and g++-aarch64-linux-gnu",
)


def configure_command(source, folder, *options):
    return ["cmake", "-G", "Ninja", "--toolchain", TOOLCHAIN, "-S", source, "-B", folder, *options]


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """Where the runtime is installed, built for Arm."""
    folder = tmp_path_factory.mktemp("runtime")
    run(*configure_command(ROOT, folder / "build", "-DTFC_RUNTIME_ONLY=ON", "-DCMAKE_UNITY_BUILD=ON"))
    run("cmake", "--build", folder / "build", "--parallel", 2)
    run("cmake", "--install", folder / "build", "--prefix", folder / "prefix")
    return folder / "prefix"


def build(source, prefix, *options):
    run(*configure_command(source, "build", f"-DCMAKE_PREFIX_PATH={prefix}", HOST_TFC, *options))
    run("cmake", "--build", "build")


def emulated(processor, program, stdin=b""):
    command = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", "-cpu", processor, program]
    return subprocess.run(command, input=stdin, capture_output=True)


# The exit status, stdout and stderr of examples/from_c.
TRAINED = (0, b"loss 0.0000, weights 2.00 -1.00 3.00\n", b"")


def outcome(done):
    return done.returncode, done.stdout, done.stderr


@pytest.mark.skipif(platform.machine() == "aarch64", reason="there the default is the machine's own processor")
def test_a_c_program_trains_on_any_arm_processor_by_default(tfc, prefix):
    build(ROOT / "examples/from_c", prefix)
    assert "for cpu:aarch64." in Path("build/line.compiled/line.h").read_text()
    assert outcome(emulated("cortex-a53", "build/from_c")) == TRAINED


@pytest.mark.parametrize(
    "target, suitable, older, lacking",
    [("cortex-a76", "cortex-a76", "cortex-a72", "lse"), ("neoverse-v2", "max,sve=off", "neoverse-n1", "i8mm")],
)
def test_only_a_processor_that_lacks_instructions_is_refused(tfc, prefix, target, suitable, older, lacking):
    build(ROOT / "examples/from_c", prefix, f"-DLINE_TARGET=cpu:{target}")
    assert outcome(emulated(suitable, "build/from_c")) == TRAINED
    message = f"the code was compiled for cpu:{target}, but this CPU lacks its {lacking} instructions\n"
    assert outcome(emulated(older, "build/from_c")) == (1, b"", message.encode())


def saturated(x, dtype):
    limits = np.iinfo(dtype)
    return np.clip(np.trunc(np.nan_to_num(x.astype(np.float64))), float(limits.min), float(limits.max))


def expected_rows(x, edges):
    """The entries of `rows` in kernels/kernels.tfc, in order, each with its relative tolerance."""
    small = (x * 8).astype(np.int64)
    order = (small + 64) % len(x)
    powers = np.exp(x.astype(np.float64))
    return [
        (small @ small.T, 0),
        (small @ small, 0),
        (small % 256 @ small, 0),
        (small @ small / 64, 0),
        (powers / powers.sum(axis=1, keepdims=True), 2e-6),
        (np.tanh(x.astype(np.float64)), 4e-7),
        (x.T + x.max(axis=1), 0),
        (edges[order], 0),
        (np.bincount(order[0], small[1] * (small[2] > 0), len(x)), 0),
        (np.maximum(edges, edges[::-1]), 0),
        (np.minimum(edges, 0), 0),
        (saturated(edges, np.int32), 0),
        (saturated(edges, np.uint64), 0),
        (edges.astype(np.float16), 0),
        (edges / 2, 0),
    ]


@pytest.mark.filterwarnings("ignore:overflow encountered in cast")
@pytest.mark.parametrize(
    "target, processor", [("cortex-a53", "cortex-a53"), ("neoverse-n1", "neoverse-n1"), ("neoverse-v1", "max,sve=off")]
)
def test_kernels_agree_with_numpy_whatever_the_hosts_float_mode(tfc, prefix, target, processor):
    n = 67
    random = np.random.default_rng(0)
    x = random.uniform(-4, 4, (n, n)).astype(np.float32)
    edges = random.uniform(-1000, 1000, n).astype(np.float32)
    edges[:10] = [np.nan, np.inf, -np.inf, 1e-40, 7e4, 3e9, -3e9, 1e19, 1e30, -0.5]
    build(ROOT / "tests/arm/kernels", prefix, f"-DKERNELS_TARGET=cpu:{target}")

    done = emulated(processor, "build/run_kernels", stdin=x.tobytes() + edges.tobytes())

    assert (done.returncode, done.stderr) == (0, b"")
    found = np.frombuffer(done.stdout, np.float64).reshape(-1, n, n)
    for number, (row, (expected, tolerance)) in enumerate(zip(found, expected_rows(x, edges), strict=True)):
        np.testing.assert_allclose(row, np.broadcast_to(expected, (n, n)), rtol=tolerance, err_msg=f"row {number}")


@pytest.mark.skipif(platform.machine() == "aarch64", reason="on Arm this is not a cross build")
def test_an_object_for_a_gpu_is_refused_in_a_cross_build(tfc, prefix):
    options = [f"-DCMAKE_PREFIX_PATH={prefix}", HOST_TFC, "-DLINE_TARGET=cuda"]
    done = subprocess.run(
        configure_command(ROOT / "examples/from_c", "build", *options), capture_output=True, text=True
    )
    assert done.returncode == 1
    assert "cannot make an object for a GPU" in done.stderr
