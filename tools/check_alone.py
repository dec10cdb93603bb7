#!/usr/bin/env python3
"""Has g++ compile each C++ source of a build on its own, as in a project that brings tfc in with FetchContent.

The usual build joins a folder's sources into one unit, where one file's includes hide what another lacks.
"""

import json
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

Command = list[str]


def commands(build: Path) -> Iterator[Command]:
    for entry in json.loads((build / "compile_commands.json").read_text()):
        unit = Path(entry["file"])
        if unit.suffix not in (".cpp", ".cxx") or unit.name.startswith("cmake_pch"):
            continue
        flags = re.findall(r" (-[DI]\S+|-isystem \S+|-std=\S+)", entry["command"])
        sources = re.findall(r'#include "(.*)"', unit.read_text()) if unit.parent.name == "Unity" else [str(unit)]
        for source in sources:
            yield ["g++", "-fsyntax-only", "-w", *shlex.split(" ".join(flags)), source]


def main() -> int:
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        statuses = list(pool.map(subprocess.call, commands(Path(sys.argv[1]))))
    failures = len(statuses) - statuses.count(0)
    print(f"{len(statuses)} sources compiled alone, {failures} with errors")
    return 1 if failures or not statuses else 0


if __name__ == "__main__":
    sys.exit(main())
