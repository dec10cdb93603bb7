#!/usr/bin/env python3
"""Fails on an #include that goes against the layering of the folders."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# The compiler's layers, from the bottom. Each may include itself and those below it.
COMPILER_LAYERS = [
    ["shape/"],
    ["ir/"],
    ["program.h", "facts.h", "machine.h", "target.h", "cache.h"],
    ["transform/"],
    ["autodiff/"],
    ["cluster/"],
    ["emit/"],
    ["schedule/"],
    ["fusion/"],
    ["plan/"],
]
BELOW_PASSES = ["compiler/shape/", "compiler/ir/", "runtime/"]

# What each folder may include. The first prefix that matches a file decides.
MAY_USE = {
    "runtime/include/": ["runtime/include/"],
    "runtime/": ["runtime/"],
    **{
        f"compiler/{name}": [f"compiler/{below}" for layer in COMPILER_LAYERS[: top + 1] for below in layer]
        + ["runtime/"]
        for top, names in enumerate(COMPILER_LAYERS)
        for name in names
    },
    "compiler/backend/": ["compiler/backend/", *BELOW_PASSES],
    "compiler/interp/": ["compiler/interp/", *BELOW_PASSES],
    "compiler/sim/": ["compiler/sim/", "compiler/backend/", *BELOW_PASSES],
    "compiler/": ["compiler/", "runtime/"],
    "frontend/include/": ["frontend/include/", "runtime/include/"],
    "frontend/": ["frontend/", "compiler/", "runtime/"],
    "stdlib/include/": ["stdlib/include/", "frontend/include/", "runtime/include/"],
    "stdlib/": ["stdlib/", "frontend/include/", "runtime/include/"],
    "bindings/": ["bindings/", "stdlib/include/", "frontend/script/", "frontend/include/", "runtime/"],
}
# Headers that only one folder may include, among those above.
CONFINED = {
    r"llvm(-c)?/": "compiler/backend/llvm/",
    r"mpi\.h": "runtime/mpi/",
    r"nvrtc": "compiler/backend/cuda/",
    r"(zlib|zip|png|csv|jpeglib|sndfile)\.h": "runtime/files/",
}
INCLUDE = re.compile(r'\s*#\s*include\s*[<"]([^>"]+)[>"]')


def resolve(root: Path, source: Path, header: str) -> str | None:
    """The header's path from the root, or None if it is not the project's."""
    for folder in [source.parent, root, *root.glob("*/include")]:
        if (folder / header).is_file():
            return (folder / header).resolve().relative_to(root).as_posix()
    return None


def breach(path: str, header: str, resolved: str | None) -> str | None:
    layer = next(prefix for prefix in MAY_USE if path.startswith(prefix))
    if resolved and not resolved.startswith(tuple(MAY_USE[layer])):
        return f"{layer} may use only {', '.join(MAY_USE[layer])}"
    if resolved and resolved.startswith("runtime/files/") and re.match(r"runtime/(?!files/)", path):
        return "the runtime that ships with compiled programs may not use runtime/files/"
    for pattern, home in CONFINED.items():
        if not resolved and re.match(pattern, header) and not path.startswith(home):
            return f"only {home} may use it"
    return None


def breaches(root: Path) -> Iterator[str]:
    folders = {prefix.split("/")[0] for prefix in MAY_USE}
    for source in sorted(file for folder in folders for file in (root / folder).rglob("*")):
        path = source.relative_to(root).as_posix()
        if source.suffix not in (".cpp", ".h", ".def"):
            continue
        for number, line in enumerate(source.read_text(encoding="utf-8").splitlines(), 1):
            found = INCLUDE.match(line)
            if found and (reason := breach(path, found[1], resolve(root, source, found[1]))):
                yield f"{path}:{number}: error: includes {found[1]}, but {reason}"


if __name__ == "__main__":
    top = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent.parent
    sys.exit("\n".join(breaches(top.resolve())) or 0)
