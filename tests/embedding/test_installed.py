"""Projects outside the checkout, on an installed tfc."""

import os
import platform
import shutil
import subprocess
from pathlib import Path

import pytest
from conftest import BUILD, ROOT, run


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("packages")
    run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", folder, cwd=folder)
    return folder


@pytest.fixture(scope="module")
def prefix(packages):
    (tarball,) = packages.glob("*.tar.gz")
    run("tar", "-xf", tarball, cwd=packages)
    return packages / tarball.name.removesuffix(".tar.gz")


def build_example(name, prefix, *options):
    shutil.copytree(ROOT / "examples" / name, "source")
    run("cmake", "-G", "Ninja", "-S", "source", "-B", "build", f"-DCMAKE_PREFIX_PATH={prefix}", *options)
    run("cmake", "--build", "build")
    return f"build/{name}"


def test_a_cpp_program_trains_through_the_package(tfc, prefix):
    assert run(build_example("from_cpp", prefix)) == "loss 0.0000, first weight 2.00\n"


def test_a_c_program_needs_only_the_runtime(tfc, prefix):
    static_and_stripped = "-static-libstdc++ -static-libgcc -s -Wl,--gc-sections"
    program = build_example("from_c", prefix, f"-DCMAKE_EXE_LINKER_FLAGS={static_and_stripped}")
    assert run(program) == "loss 0.0000, weights 2.00 -1.00 3.00\n"
    assert os.path.getsize(program) < 1_500_000


@pytest.mark.skipif(platform.machine() != "x86_64", reason="masks an x86 feature")
def test_a_processor_that_lacks_instructions_is_refused(tfc, prefix):
    program = build_example("from_c", prefix, "-DLINE_TARGET=cpu:x86-64-v3")
    done = subprocess.run(program, env={"GLIBC_TUNABLES": "glibc.cpu.hwcaps=-AVX2"}, capture_output=True, text=True)
    assert done.returncode == 1
    assert done.stderr.startswith("the code was compiled for cpu:x86-64-v3, but this CPU lacks its ")


@pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles"])
def test_a_change_to_an_imported_script_compiles_again(tfc, prefix, generator):
    if generator != "Ninja" and not shutil.which("make"):
        pytest.skip("no make")
    source = Path("my source")
    source.mkdir()
    (source / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.16)\nproject(p C)\nfind_package(tfc REQUIRED)\ntfc_compile(net net.tfc)\n"
    )
    (source / "net.tfc").write_text("import layers\n@jit\ndef f(x: f32[n]):\n    return layers.widen(x)\n")
    (source / "layers.tfc").write_text("import sizes\ndef widen(x):\n    return x[:, None] * ones([sizes.width])\n")
    (source / "sizes.tfc").write_text("width = 3\n")
    run("cmake", "-G", generator, "-S", source, "-B", "build", f"-DCMAKE_PREFIX_PATH={prefix}")
    assert "Generating" in run("cmake", "--build", "build")
    assert "Generating" not in run("cmake", "--build", "build")

    (source / "sizes.tfc").write_text("width = 5\n")
    run("cmake", "--build", "build")
    assert "f32[n, 5]" in Path("build/net.compiled/net.h").read_text()


def test_cmake_passes_on_weights_and_ranks(tfc, prefix):
    Path("CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.16)\nproject(p C)\nfind_package(tfc REQUIRED)\n"
        "tfc_compile(net net.tfc WEIGHTS net.safetensors RANKS 3)\n"
    )
    Path("net.tfc").write_text(
        "w = variable(ones([5]))\n@jit\ndef f(x: f32[5]):\n    return distributed.all_gather(x * w)\n"
    )
    run("cmake", "-G", "Ninja", "-S", ".", "-B", "build", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", "build")
    assert "f32[15]" in Path("build/net.compiled/net.h").read_text()
    assert Path("build/net.safetensors").exists()


def test_the_packages_need_no_llvm(packages, prefix):
    (deb,) = packages.glob("*.deb")
    depends = run("dpkg-deb", "--field", deb, "Depends")
    assert all(name in depends for name in ["libzip", "libcsv", "libjpeg", "libsndfile"])
    assert "llvm" not in depends.lower()
    assert "./usr/bin/tfc" in run("dpkg-deb", "--contents", deb)
    assert "llvm" not in run("nm", "-DC", "--defined-only", prefix / "lib/libtfc.so")
