"""Fixtures for the tests that drive build/tfc from outside."""

import os
import resource
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
BUILD = Path(os.environ.get("TFC_BUILD_DIR", ROOT / "build")).resolve()
# For the tests of ranks, objects and serving, which a machine with a GPU runs again on it.
DEVICE = os.environ.get("TFC_TEST_DEVICE", "cpu")


def run(*words, **options):
    """Runs any program, asserts that it succeeds, and returns its standard output."""
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def link_with_runtime(*arguments):
    """Builds ./main from C sources, objects of `tfc compile` and compiler flags, with tfc's runtime alone."""
    libraries = [BUILD / "runtime/libtfc_runtime.a", "-lstdc++", "-lm"]
    run(os.environ.get("CC", "cc"), *arguments, f"-I{ROOT}/runtime/include", *libraries, "-o", "main")


class Tfc:
    """The `tfc` program of the build under test."""

    root = ROOT
    build = BUILD
    path = BUILD / "tfc"
    compiler = os.environ.get("CXX", "c++")

    def __call__(self, *words, stdin="", memory=None):
        """Runs `tfc WORDS...`, in at most `memory` bytes of address space, and returns the finished process."""

        def limit():
            if memory:
                resource.setrlimit(resource.RLIMIT_AS, (memory, memory))

        command = [self.path, *map(str, words)]
        return subprocess.run(command, input=stdin, capture_output=True, text=True, errors="replace", preexec_fn=limit)

    def output(self, *words):
        """The standard output of a command, which must succeed and write nothing to stderr."""
        done = self(*words)
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout

    def run(self, code):
        """The same for a script, given as text."""
        return self.output("run", "-e", code)

    def peak_memory(self, code):
        """The peak resident size of a process that runs this script, in bytes."""
        status = self.run(code + "\nprint(read_text('/proc/self/status'))")
        return 1024 * int(status.split("VmHWM:")[1].split()[0])

    def error(self, code):
        """The stderr of a script, which must fail. It runs as bad.tfc, in at most 1 GB of address space."""
        Path("bad.tfc").write_bytes(code.encode() if isinstance(code, str) else code)
        done = self("run", "bad.tfc", memory=10**9)
        assert done.returncode == 1, done.stderr
        return done.stderr


@pytest.fixture
def tfc(tmp_path, monkeypatch):
    """Runs tfc in an empty folder, which is also its home."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("TFC_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.delenv("TFC_DEVICE", raising=False)
    return Tfc()
