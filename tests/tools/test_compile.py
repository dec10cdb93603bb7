"""tfc compile and tfc explain."""

import platform
import re
import subprocess
from pathlib import Path

import pytest

SCRIPT = """\
table = variable(ones([4]))

@jit
def spread(x: f32[n, m], scale=2):
    with region("centre"):
        x = x - mean(x, axis=0)
    return sum(x * x, axis=1) * scale

@jit
def untyped(x):
    return x

def counted(x: f32[n]):
    return x * static_size(x, 0)

def looped(x: f32[n]):
    while sum(x) < 100:
        x = x * 2
    return x
"""


@pytest.fixture(autouse=True)
def script(tfc):
    Path("a.tfc").write_text(SCRIPT)


@pytest.mark.parametrize(
    "form, mark",
    [
        ("graph", "reduce"),
        ("fused", "reduce"),
        ("dot", "digraph"),
        ("plan", "launch"),
        ("kernel", "store"),
        ("llvm", "define void @tfc_kernel"),
        ("asm", "tfc_kernel:"),
        ("cuda", "__global__"),
        ("ptx", ".entry tfc_kernel"),
    ],
)
def test_emits_each_form(tfc, form, mark):
    done = tfc("compile", "a.tfc", "--emit", form)
    if "needs NVRTC" in done.stderr:
        pytest.skip("no NVRTC")
    assert mark in done.stdout, done.stderr
    tfc.output("compile", "a.tfc", "--emit", form, "-o", "out.txt")
    assert Path("out.txt").read_text() == done.stdout


def test_a_loop_over_a_range_gets_a_copy_without_checks(tfc):
    Path("b.tfc").write_text(
        "def row(x, first, end):\n    return loop(end - first, 0.0, lambda k, total: total + x[first + k])\n"
        "@jit\ndef f(x: f32[n], ends: i64[9]):\n    return tabulate([8], lambda i: row(x, ends[i], ends[i + 1]))\n"
    )
    # A gather's first attribute is its Bounds, from compiler/ir/op.h.
    trusted, checked = "0", "1"
    bounds = re.findall(r"f32 = gather\(.*\) <(\d)", tfc.output("compile", "b.tfc", "--emit", "fused"))
    assert bounds == [trusted, checked]


def test_an_object_has_one_symbol_and_a_header_for_c_and_cpp(tfc):
    Path("2 models.tfc").write_text((tfc.root / "tests/embedding/model.tfc").read_text())
    tfc.output("compile", "2 models.tfc")
    symbols = subprocess.check_output(["nm", "--extern-only", "--defined-only", "2 models.o"], text=True)
    assert symbols.split()[2:] == ["_2_models_image"]
    for language, standard in [("c", "c99"), ("c++", "c++11")]:
        Path("use").write_text('#include "2 models.h"\n')
        strict = ["-fsyntax-only", "-Wall", "-Wextra", "-Werror", "-pedantic", f"-std={standard}"]
        subprocess.run([tfc.compiler, *strict, f"-I{tfc.root}/runtime/include", "-x", language, "use"], check=True)


def test_no_macro_of_the_c_library_breaks_the_header(tfc):
    libraries = "complex dirent errno inttypes limits math netinet/in signal stdio stdnoreturn sys/stat unistd"
    includes = "#define _GNU_SOURCE\n" + "".join(f"#include <{name}.h>\n" for name in libraries.split())
    compile_c = [tfc.compiler, "-x", "c", f"-I{tfc.root}/runtime/include"]
    defined = subprocess.check_output([*compile_c, "-dM", "-E", "-"], input=includes, text=True)
    macros = set(re.findall(r"^#define (\w+) ", defined, re.MULTILINE)) - {"true", "false"}
    assert {"EOF", "NAN", "st_mtime", "noreturn"} <= macros
    # Every macro's name becomes a parameter of an entry, a hundred to a function.
    names = sorted(macros | {name.removesuffix("_") for name in macros})
    groups = [", ".join(f"{name}: f64" for name in names[i : i + 100]) for i in range(0, len(names), 100)]
    functions = [f"@jit\ndef f{i}(x: f32[EOF, NAN], {group}):\n    return x\n" for i, group in enumerate(groups)]
    Path("b.tfc").write_text("".join(functions))
    tfc.output("compile", "b.tfc")
    subprocess.run([*compile_c, "-fsyntax-only", "-"], input=includes + '#include "b.h"\n', text=True, check=True)


def test_the_same_script_gives_the_same_object(tfc):
    tfc.output("compile", "a.tfc", "--entry", "spread", "--entry", "looped")
    first = Path("a.o").read_bytes()
    tfc.output("compile", "a.tfc", "--entry", "spread", "--entry", "looped")
    assert Path("a.o").read_bytes() == first
    assert re.findall(r"tfc_status (\w+)", Path("a.h").read_text()) == ["a_open", "a_spread", "a_looped"]


@pytest.mark.parametrize(
    "words, status, message",
    [
        ("--entry untyped", 1, "a.tfc:10:5: error: to be compiled, untyped needs a type for 'x'"),
        ("--entry spraed", 1, "did you mean 'spread'?"),
        ("--entry table", 1, "an entry is a function"),
        ("--entry counted", 1, "counted needs the value of 'n'"),
        ("--entry spread --entry spread", 1, "two functions are named 'spread'"),
        ("k=3", 1, "there is no size 'k'; the sizes are m, n"),
        ("n=-3", 1, "negative"),
        ("-o a.tfc", 1, "ends in .o"),
        ("-o tfc.o", 1, "names of the runtime's own"),
        ("-o nowhere/a.o", 1, "cannot save 'nowhere/a.o'"),
        ("--emit ptx --target cpu", 1, "ptx needs a cuda target"),
        ("--depfile a.d", 2, "requires -o"),
        ("n=many", 2, "as in n=128"),
        ("--target cpu:z80", 2, "z80"),
        ("--emit pdf", 2, "pdf"),
    ],
)
def test_bad_arguments_are_refused_and_leave_no_object(tfc, words, status, message):
    done = tfc("compile", "a.tfc", *words.split())
    assert done.returncode == status and message in done.stderr
    assert not Path("a.o").exists()


@pytest.mark.parametrize("target", ["cpu", "cuda"])
def test_explain_shows_lines_regions_work_and_reasons(tfc, target):
    text = tfc.output("explain", "a.tfc", "--entry", "spread", "n=1000", "m=250", "--target", target)
    assert text.splitlines()[0].endswith("with m = 250, n = 1000")
    assert "a.tfc:6" in text and "region    centre" in text and "from line 6 is stored: " in text
    assert re.search(r"work +1(\.0\d)? MB", text)


def test_explain_shows_loops_and_waits(tfc):
    text = tfc.output("explain", "a.tfc", "--entry", "looped")
    assert "in a loop:\n  " in text and "waits for the device" in text


@pytest.mark.parametrize("batch, length, is_split", [(3, 640000, True), (60000, 32, False)])
def test_a_reduction_is_split_only_if_its_rows_are_too_few_for_the_gpu(tfc, batch, length, is_split):
    Path("b.tfc").write_text(f"@jit\ndef f(x: f32[{batch}, {length}, 64]):\n    return sum(x, axis=1)\n")
    assert ("split" in tfc.output("explain", "b.tfc", "--entry", "f", "--target", "cuda:sm_90")) == is_split


@pytest.mark.skipif(platform.machine() != "x86_64", reason="needs LLVM's x86 target")
@pytest.mark.parametrize("length", [33, 41])
def test_a_last_vector_with_one_lane_compiles_for_avx512(tfc, length):
    Path("b.tfc").write_text(
        "def weighed(x):\n    return sum(x * sin(arange(x.size).astype(f64) + 1))\n"
        "def slope(x):\n    return grad(lambda v: weighed(loop(1, v, lambda i, t: softmax(t, axis=-1))))(x)\n"
        f"@jit\ndef f(x: f64[{length}]):\n    return grad(lambda u: weighed(slope(u)))(x)\n"
    )
    assert "zmm" in tfc.output("compile", "b.tfc", "--target", "cpu:x86-64-v4", "--emit", "asm")


@pytest.mark.skipif(platform.machine() != "x86_64", reason="needs LLVM's x86 target")
@pytest.mark.parametrize("processor", ["znver4", "knl", "x86-64-v4"])
@pytest.mark.parametrize(
    ("rows", "result"), [(3, "fft.fft(z)"), (19, "stack([z[:, 0] + z[:, 1], z[:, 0] * z[:, 1]], axis=1)")]
)
def test_complex_numbers_in_part_of_a_vector_compile_for_avx512(tfc, processor, rows, result):
    Path("c.tfc").write_text(f"@jit\ndef f(z: c64[{rows}, 2]):\n    return {result}\n")
    assert "zmm" in tfc.output("compile", "c.tfc", "--target", f"cpu:{processor}", "--emit", "asm")
