"""tools/compare/ checks tfc's results against other libraries', with a script for each comparison.

This is what those scripts share: their command line, running tfc on arrays, and the verdict.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

ROOT = Path(__file__).resolve().parent.parent.parent
Arrays = dict[str, np.ndarray]


def command_line(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--build", type=Path, default=ROOT / "build", help="the folder that holds tfc")
    parser.add_argument("--device", default="cpu")
    return parser


def run_script(options: argparse.Namespace, code: str, inputs: Arrays, *words: str) -> Arrays:
    """Runs code that finds `inputs` in the dict `x`, and leaves its results in the dict `y`. It may import examples."""
    with tempfile.TemporaryDirectory() as folder:
        given, results = Path(folder, "x.npz"), Path(folder, "y.npz")
        np.savez(given, allow_pickle=False, **inputs)
        script = f"x, y = load(args[0]), {{}}\n{code}\nsave(args[1], y)"
        tfc = options.build.resolve() / "tfc"
        command = [tfc, "run", "--device", options.device, "-e", script, given, results, *words]
        subprocess.run(command, check=True, cwd=ROOT / "examples")
        return dict(np.load(results))


class Verdict:
    """Keeps the largest error under each name."""

    def __init__(self, tolerance: float) -> None:
        self.tolerance = tolerance
        self.errors: dict[str, float] = {}

    def compare(self, name: str, got: ArrayLike, want: ArrayLike) -> None:
        ours, theirs = np.asarray(got, np.float64), np.asarray(want, np.float64)
        error = np.abs(ours - theirs).max(initial=0) if ours.shape == theirs.shape else np.inf
        self.errors[name] = max(self.errors.get(name, 0), np.inf if np.isnan(error) else error)

    def exit(self) -> None:
        for name, error in self.errors.items():
            print(f"{name:48} {error:8.1e}  {'ok' if error <= self.tolerance else 'WRONG'}")
        sys.exit(any(error > self.tolerance for error in self.errors.values()))
