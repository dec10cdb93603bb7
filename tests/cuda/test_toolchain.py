"""Which NVRTC serves which GPU and driver.

A GPU is given by its architecture (90 is sm_90), and a driver by its CUDA version (12040 is 12.4). Where a real NVRTC
on this machine could change the outcome, the GPU is sm_990, which no real one knows.
"""

import shutil
from pathlib import Path

import pytest
from conftest import BUILD

STAND_INS = BUILD / "cuda-stand-in/lib"
# The architectures that each version of NVRTC compiles for.
CUDA_12 = [50, 60, 70, 75, 80, 86, 87, 89, 90]
CUDA_13 = [75, 80, 86, 87, 89, 90, 100, 120]


def install_nvrtc(folder, version, architectures):
    folder = Path(folder)
    folder.mkdir(parents=True)
    major, minor = version.split(".")
    shutil.copy(STAND_INS / "libnvrtc.so", folder / f"libnvrtc.so.{major}")
    # Any library will do for libnvrtc-builtins.
    shutil.copy(STAND_INS / "libnvrtc.so", folder / f"libnvrtc-builtins.so.{version}")
    (folder / "nvrtc.txt").write_text(" ".join(map(str, [major, minor, *architectures])))


@pytest.fixture
def machine(tfc, monkeypatch):
    """Sets up a GPU and its driver, with CUDA_HOME at toolkit/ and the loader looking in system/."""

    def set_up(architecture, driver):
        Path("driver").mkdir()
        shutil.copy(STAND_INS / "libcuda.so.1", "driver")
        monkeypatch.setenv("LD_LIBRARY_PATH", f"{Path.cwd()}/driver:{Path.cwd()}/system")
        monkeypatch.setenv("CUDA_HOME", f"{Path.cwd()}/toolkit")
        monkeypatch.setenv("STAND_IN_ARCHITECTURE", str(architecture))
        monkeypatch.setenv("STAND_IN_DRIVER", str(driver))

    return set_up


def run_a_kernel(tfc):
    return tfc("run", "--device", "cuda", "-e", "x = sin(arange(5))")


def toolchain(tfc):
    """What `tfc devices` says of the first GPU, once a kernel has run."""
    done = run_a_kernel(tfc)
    assert (done.returncode, done.stderr) == (0, "")
    return tfc.output("devices").splitlines()[1].partition("GiB; ")[2]


@pytest.mark.parametrize(
    "architecture, driver, expected",
    [
        (90, 13000, "NVRTC 13.0 makes machine code for sm_90"),
        (70, 13000, "NVRTC 12.4 makes machine code for sm_70"),
        (90, 12000, "NVRTC 12.4 makes machine code for sm_90"),
        (103, 13000, "NVRTC 13.0 makes machine code for sm_100"),
        (990, 13000, "NVRTC 13.0 makes PTX for sm_120"),
        (990, 12060, "NVRTC 12.4 makes PTX for sm_90"),
    ],
)
def test_the_nvrtc_suits_the_gpu_and_the_driver(tfc, machine, architecture, driver, expected):
    machine(architecture, driver)
    install_nvrtc("toolkit/lib64", "13.0", CUDA_13)
    install_nvrtc("system", "12.4", CUDA_12)
    assert toolchain(tfc) == expected


@pytest.mark.parametrize(
    "variable, value, folder",
    [
        ("VIRTUAL_ENV", "env[1]", "env[1]/lib/python3.12/site-packages/nvidia/cuda_nvrtc/lib"),
        ("PATH", "env/bin", "env/lib/python3.11/dist-packages/nvidia/cu13/lib"),
        ("PYTHONPATH", "packages", "packages/nvidia/cu13/lib"),
        ("HOME", "home", "home/.local/lib/python3.13/site-packages/nvidia/cu13/lib"),
        ("CONDA_PREFIX", "conda", "conda/lib"),
    ],
)
def test_machine_code_from_a_wheel_beats_ptx_from_the_toolkit(tfc, machine, monkeypatch, variable, value, folder):
    machine(990, 13000)
    install_nvrtc("toolkit/lib64", "13.0", CUDA_13)
    install_nvrtc(folder, "13.9", [*CUDA_13, 990])
    monkeypatch.setenv(variable, f"{Path.cwd()}/{value}")
    assert toolchain(tfc) == "NVRTC 13.9 makes machine code for sm_990"


def test_a_broken_library_is_passed_over(tfc, machine):
    machine(90, 13000)
    install_nvrtc("toolkit/lib", "12.4", CUDA_12)
    Path("toolkit/lib/libnvrtc.so.13").write_text("cut short")
    assert toolchain(tfc) == "NVRTC 12.4 makes machine code for sm_90"


def test_cached_code_is_not_reused_under_a_driver_that_cannot_load_it(tfc, machine, monkeypatch):
    machine(90, 13000)
    install_nvrtc("toolkit/lib64", "13.0", CUDA_13)
    install_nvrtc("system", "12.4", CUDA_12)
    assert toolchain(tfc).startswith("NVRTC 13.0")
    monkeypatch.setenv("STAND_IN_DRIVER", "12040")
    assert toolchain(tfc).startswith("NVRTC 12.4")


@pytest.mark.parametrize(
    "architecture, driver, parts",
    [
        (990, 11000, ["needs NVRTC that knows sm_990", "driver's CUDA 11.0", "found 13.0 for sm_75 to sm_120"]),
        (61, 13000, ["needs a GPU of sm_70 (Volta) or later, but got sm_61"]),
    ],
)
def test_devices_and_the_first_op_say_what_is_needed(tfc, machine, architecture, driver, parts):
    machine(architecture, driver)
    install_nvrtc("toolkit/lib64", "13.0", CUDA_13)
    done = run_a_kernel(tfc)
    assert done.returncode == 1
    devices = tfc.output("devices")
    assert "not usable: " in devices
    for part in parts:
        assert part in devices and part in done.stderr


def test_compiling_ahead_of_time_takes_an_nvrtc_that_knows_the_target(tfc, machine):
    machine(90, 13000)
    install_nvrtc("toolkit/lib64", "13.0", CUDA_13)
    install_nvrtc("system", "12.4", CUDA_12)
    compile_for = ["compile", tfc.root / "tests/cuda/model.tfc", "--target"]
    tfc.output(*compile_for, "cuda:sm_70")
    assert b"sm_70 12040" in Path("model.o").read_bytes()
    assert "needs NVRTC 12 or later that knows sm_990" in tfc(*compile_for, "cuda:sm_990").stderr
