"""Times the loading of long tables beside pandas, and measures the peak memory of loading and saving.

    python tools/bench/files.py [build/tfc]

It writes about 2 GB to a temporary folder. Times are the least CPU time of five runs, taken in turns.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from safetensors.numpy import save_file

TFC = sys.argv[1] if sys.argv[1:] else "build/tfc"
ROWS = 5_000_000
MB = 1e6


def run_tfc(code: str) -> tuple[float, int]:
    """The script's CPU time and peak memory."""
    report = "\nprint(read_text('/proc/self/schedstat'), read_text('/proc/self/status'))"
    words = subprocess.check_output([TFC, "run", "--device", "cpu", "-e", code + report], text=True).split()
    return int(words[0]) / 1e9, 1024 * int(words[words.index("VmHWM:") + 1])


def time_pandas(path: Path) -> float:
    start = time.process_time()
    pd.read_csv(path)
    return time.process_time() - start


def measure_tables(folder: Path) -> None:
    random = np.random.default_rng(0)
    orders = pd.DataFrame(
        {
            "user": random.integers(0, 10**6, ROWS),
            "item": random.integers(0, 10**9, ROWS),
            "price": random.integers(0, 10**5, ROWS) / 100,
            "kind": random.choice(["book", "pen", "lamp", "desk", "chair"], ROWS),
            "paid": random.random(ROWS) < 0.5,
        }
    )
    tables = {
        "numbers": orders[["user", "item", "price"]],
        "mixed": orders,
        "a million words": orders.assign(user="u" + orders["user"].astype(str)),
    }
    path = folder / "table.csv"
    for name, table in tables.items():
        table.to_csv(path, index=False)
        runs = [(*run_tfc(f"load_table('{path}')"), time_pandas(path)) for _ in range(5)]
        seconds, peak, theirs = map(min, zip(*runs))
        columns = ROWS * sum(1 if dtype == np.bool_ else 8 for dtype in table.dtypes)
        print(
            f"{name}: file {path.stat().st_size / MB:.0f} MB, tfc {seconds:.2f} s, pandas {theirs:.2f} s, "
            f"peak {peak / MB:.0f} MB for columns of {columns / MB:.0f} MB"
        )


def measure_arrays(folder: Path) -> None:
    array = np.ones((8192, 16384), "f4")
    named = {str(i): part for i, part in enumerate(np.split(array, 16))}
    np.save(folder / "a.npy", array)
    np.savez(folder / "a.npz", *named.values())
    save_file(named, folder / "a.safetensors")
    for path in sorted(folder.glob("a.*")):
        loading = run_tfc(f"load('{path}')")[1] / array.nbytes
        saving = run_tfc(f"save('{path}', load('{path}'))")[1] / array.nbytes
        print(f"{path.suffix}: peak {loading:.3f} times the tensors, and {saving:.3f} with a save")


if __name__ == "__main__":
    print(f"an empty script: peak {run_tfc('pass')[1] / MB:.0f} MB")
    with tempfile.TemporaryDirectory() as scratch:
        measure_tables(Path(scratch))
        measure_arrays(Path(scratch))
