"""Times tfc.linalg on one large matrix beside LAPACK, through PyTorch and SciPy. Each time is the best of some runs.

python tools/compare/linalg_times.py [--side 2048] [--dtype float32] [--threads 1] [--runs 5] [--only solve,...]
"""

import argparse
import os
import time

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--side", type=int, default=2048)
parser.add_argument("--dtype", default="float32")
parser.add_argument("--threads", default="1")
parser.add_argument("--runs", type=int, default=5)
parser.add_argument("--only", default="solve,cholesky,qr,eigh,svd")
options = parser.parse_args()
# The libraries read these when they are loaded. Without the disk cache, the first call shows the time to compile.
os.environ.update(dict.fromkeys(["TFC_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], options.threads))
os.environ["TFC_CACHE_MB"] = "0"


def seconds(function, arguments):
    # On one thread, the processor's time leaves out what other processes take.
    clock = time.process_time if options.threads == "1" else time.perf_counter
    start = clock()
    function(*arguments)
    return clock() - start


def main():
    import numpy as np
    import scipy.linalg
    import torch

    import tfc

    a = np.random.default_rng(0).standard_normal((options.side, options.side)).astype(options.dtype)
    definite = a @ a.T + np.eye(options.side, dtype=a.dtype)
    inputs = {"solve": [a, a[0]], "cholesky": [definite], "qr": [a], "eigh": [definite], "svd": [a]}

    print("| Function | tfc, ms | PyTorch, ms | SciPy, ms | Over the faster | First call's extra, s |")
    print("|---|---|---|---|---|---|")
    for name in options.only.split(","):
        calls = [
            (tfc.jit(getattr(tfc.linalg, name)), [tfc.array(x) for x in inputs[name]]),
            (getattr(torch.linalg, name), [torch.tensor(x) for x in inputs[name]]),
            (getattr(scipy.linalg, name), inputs[name]),
        ]
        first = seconds(*calls[0])
        # They take turns, so that a busy machine slows all alike.
        ours, *theirs = np.min([[seconds(*call) for call in calls] for _ in range(options.runs)], axis=0)
        cells = [f"{1e3 * each:,.0f}" for each in (ours, *theirs)]
        print(f"| `{name}` | {' | '.join(cells)} | {ours / min(theirs):.2f} | {first - ours:.1f} |", flush=True)


if __name__ == "__main__":
    main()
