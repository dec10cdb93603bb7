"""Runs the code in the README and the docs. A page's blocks run in order, in one folder.

```python           a tfc script
```py               Python; all such blocks of a page are one program
```cpp              a program if it has a main(); the other blocks of a page are joined into one
```sh               runs only if it starts with `tfc`
```LANG file=NAME   is saved under that name, for later blocks
```LANG fragment    is left out
"""

import os
import re
import sys
from pathlib import Path

import pytest
from conftest import ROOT, run

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w+) ?([^\n]*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
LOCAL_LINK = re.compile(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)")  # [text](path#anchor)


def as_one_program(bodies):
    """Each block becomes a scope, which saves compiling the headers again."""
    scopes = "".join(f"{{\n{re.sub(r'(?m)^#include.*', '', body)}}}\n" for body in bodies)
    heading = "#include <fmt/core.h>\n#include <tfc/tfc.h>\n#include <iostream>\nusing namespace tfc;\n"
    return f"{heading}int main() {{\n{scopes}}}\n"


def run_cpp(tfc, program):
    Path("page.cpp").write_text(program)
    includes = [f"-I{ROOT / folder}/include" for folder in ["runtime", "frontend", "stdlib"]]
    libraries = [f"-L{tfc.build}", f"-Wl,-rpath,{tfc.build}", "-ltfc", "-lfmt"]
    run(tfc.compiler, "-std=c++20", *includes, "page.cpp", *libraries, "-o", "page")
    run("./page")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_code_runs(tfc, page, monkeypatch):
    monkeypatch.setenv("PATH", f"{tfc.build}:{os.environ['PATH']}")
    Path("examples").symlink_to(ROOT / "examples")
    cpp, python = [], []
    for language, note, body in BLOCK.findall(page.read_text()):
        if note.startswith("file="):
            Path(note.removeprefix("file=")).write_text(body)
        elif note == "fragment":
            continue
        elif language == "python":
            run(tfc.path, "run", "-e", body)
        elif language == "py":
            python.append(body)
        elif language == "sh" and body.startswith("tfc "):
            run("bash", "-ec", body)
        elif language == "cpp" and "int main(" in body:
            run_cpp(tfc, body)
        elif language == "cpp":
            cpp.append(body)
    if python:
        Path("page.py").write_text("\n".join(python))
        run(sys.executable, "page.py")
    if cpp:
        run_cpp(tfc, as_one_program(cpp))


def anchors_of(page):
    headings = re.findall(r"(?m)^#+ (.*)", BLOCK.sub("", page.read_text()))
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    without_inline_code = re.sub(r"(?<!`)`[^`\n]+`", "", page.read_text())
    prose = BLOCK.sub("", without_inline_code)
    for path, anchor in LOCAL_LINK.findall(prose):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors_of(target)
