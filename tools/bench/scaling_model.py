"""A model, and no measurement, of GPT-2's training step on many GPUs.

    scaling_model.py build/tfc MILLISECONDS

MILLISECONDS is the measured step on one GPU. The Plan gives the buckets, and the share of that time before each is
ready. Buckets then go round a ring, one after another, and the update waits for the last.
"""

import re
import subprocess
import sys
from pathlib import Path

GPUS_PER_MACHINE = 8
# What a GPU sends in a second, and the seconds of one hop: NVLink 4, and an InfiniBand port of 400 Gb/s for each GPU.
# The rates are 80% of the data sheets'.
WITHIN_MACHINE, BETWEEN_MACHINES = (360e9, 1e-6), (40e9, 5e-6)
UNITS = {"B": 1, "kB": 1e3, "MB": 1e6, "GB": 1e9}


def buckets_of(tfc: str) -> list[tuple[float, float]]:
    """For each, the share of the step that comes before it, and its bytes."""
    words = ["explain", str(Path(__file__).with_name("gpt2_ranks.tfc")), "--target", "cuda", "--ranks", "8"]
    elapsed, buckets = 0.0, []
    for line in subprocess.check_output([tfc, *words], text=True).splitlines():
        if kernel := re.search(r"estimate +([\d.]+) us.*limited by", line):
            elapsed += float(kernel[1])
        elif data := re.search(r"data +([\d.]+) (\w+); each rank", line):
            buckets.append((elapsed, float(data[1]) * UNITS[data[2]]))
    return [(ready / elapsed, size) for ready, size in buckets]


def ring_seconds(size: float, gpus: int) -> float:
    rate, latency = WITHIN_MACHINE if gpus <= GPUS_PER_MACHINE else BETWEEN_MACHINES
    return 2 * (gpus - 1) * (latency + size / gpus / rate)


def main(tfc: str, milliseconds: str) -> None:
    alone, buckets = float(milliseconds) / 1e3, buckets_of(tfc)
    print("buckets:", ", ".join(f"{size / 1e6:.0f} MB at {100 * ready:.0f}%" for ready, size in buckets))
    for gpus in (8, 16, 64, 128, 512):
        arrival = 0.0
        for ready, size in buckets:
            arrival = max(arrival, ready * alone) + ring_seconds(size, gpus)
        step = arrival + (1 - buckets[-1][0]) * alone
        print(f"{gpus} GPUs: {1e3 * step:.1f} ms, {100 * alone / step:.0f}% of linear")


if __name__ == "__main__":
    main(*sys.argv[1:])
