#!/usr/bin/env python3
"""Compares two outputs of sweep.tfc, slowest cases first:  sweep_ratios.py TFC_OUTPUT JAX_OUTPUT"""

import statistics
import sys
from pathlib import Path


def seconds_in(path: str) -> dict[str, float]:
    return {case: float(seconds) for case, seconds in map(str.split, Path(path).read_text().splitlines())}


def main() -> None:
    ours, theirs = seconds_in(sys.argv[1]), seconds_in(sys.argv[2])
    ratios = {case: theirs[case] / seconds for case, seconds in ours.items()}
    print(f"{'case':42} {'tfc, µs':>9} {'JAX, µs':>9} {'speed':>6}")
    for case in sorted(ratios, key=ratios.__getitem__):
        print(f"{case:42} {ours[case] * 1e6:9.0f} {theirs[case] * 1e6:9.0f} {ratios[case]:6.2f}")
    values = list(ratios.values())
    print(f"geometric mean {statistics.geometric_mean(values):.2f}, median {statistics.median(values):.2f}")
    print(f"{sum(ratio < 0.9 for ratio in values)} of {len(values)} under 0.9; the worst is {min(values):.2f}")


if __name__ == "__main__":
    main()
