#!/usr/bin/env python3
"""Run the benchmark on tfc and on its peers, and print how many times faster tfc is than the best of them."""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from report import Row, draw_chart, print_table, speed_ups

HERE = Path(__file__).resolve().parent
PEERS = HERE / "peers"

# For each device: how to build its native peer, and the workloads that it covers.
NATIVE = {
    "cpu": (["c++", "-O2", str(PEERS / "peers_vqsort.cpp"), "-lhwy_contrib", "-lhwy"], {"sort_keys", "sort_pairs"}),
    "cuda": (
        ["nvcc", "-O3", "-arch=native", str(PEERS / "peers_cub.cu")],
        {"scan", "sort_keys", "sort_pairs", "histogram"},
    ),
}


def parse(text: str) -> list[Row]:
    return [json.loads(line) for line in text.splitlines() if line.startswith("{")]


def rows_of(command: list[str], *, check: bool = True) -> list[Row]:
    print("running", *command, file=sys.stderr)
    return parse(subprocess.run(command, stdout=subprocess.PIPE, text=True, check=check).stdout)


def run_peers(python: str, device: str, workloads: list[str]) -> list[Row]:
    rows = []
    build, covered = NATIVE[device]
    if covered.intersection(workloads):
        with tempfile.TemporaryDirectory() as folder:
            program = str(Path(folder) / "peer")
            subprocess.run([*build, "-o", program], check=True)
            rows += rows_of([program])
    return rows + rows_of([python, str(PEERS / "peers.py"), device, *workloads])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", choices=sorted(NATIVE))
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD")
    parser.add_argument("--bench", default=str(HERE.parents[1] / "build" / "tfc-bench"), help="the tfc-bench program")
    parser.add_argument("--python", default=sys.executable, help="a Python that has PyTorch and JAX")
    parser.add_argument("--peers", type=Path, help="take the peers' lines from this file, and do not run them")
    parser.add_argument("--save", type=Path, help="write all lines to this file")
    parser.add_argument("--chart", type=Path, help="draw the speed-ups to this picture; needs Matplotlib")
    options = parser.parse_args()

    ours = rows_of([options.bench, options.device, *options.workloads], check=False)
    if not ours:
        return 1
    if options.peers:
        peers = [row for row in parse(options.peers.read_text(encoding="utf-8-sig")) if row["peer"] != "tfc"]
    else:
        peers = run_peers(options.python, options.device, [row["workload"] for row in ours])
    if options.save:
        options.save.write_text("".join(json.dumps(row) + "\n" for row in ours + peers), encoding="utf-8")
    print_table(ours, peers)
    if options.chart:
        draw_chart(speed_ups(ours, peers), options.chart)
    return 0 if all("us" in row for row in ours) else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (OSError, subprocess.CalledProcessError, json.JSONDecodeError) as error:
        sys.exit(f"compare.py: {error}")
