"""Fixtures for the tests that drive build/tfc from outside."""

import os
import resource
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
BUILD = Path(os.environ.get("TFC_BUILD_DIR", ROOT / "build")).resolve()


def run(*words, **options):
    """What any program that must succeed prints."""
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


class Tfc:
    root = ROOT
    build = BUILD
    path = BUILD / "tfc"
    compiler = os.environ.get("CXX", "c++")

    def __call__(self, *words, stdin="", memory=None):
        def limit():
            if memory:
                resource.setrlimit(resource.RLIMIT_AS, (memory, memory))

        command = [self.path, *map(str, words)]
        return subprocess.run(command, input=stdin, capture_output=True, text=True, errors="replace", preexec_fn=limit)

    def output(self, *words):
        """What a command that must succeed prints."""
        done = self(*words)
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout

    def run(self, code):
        return self.output("run", "-e", code)

    def peak_memory(self, code):
        """The most bytes that a script has resident."""
        status = self.run(code + "\nprint(read_text('/proc/self/status'))")
        return 1024 * int(status.split("VmHWM:")[1].split()[0])

    def error(self, code):
        """What a script that must fail reports. It may take no more than 1 GB on the way."""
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
