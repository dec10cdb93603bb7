"""The instructions in the hot loops of kernels that are compiled for NEON."""

import re
from collections import Counter
from pathlib import Path

import pytest

LABEL = re.compile(r"^(\.LBB\w+):.*\n", re.MULTILINE)


def assembly(tfc, parameters, result, processor, *sizes):
    Path("f.tfc").write_text(f"@jit\ndef f({parameters}):\n    return {result}\n")
    return tfc.output("compile", "f.tfc", *sizes, "--target", f"cpu:{processor}", "--emit", "asm")


def straight_loops(text):
    """The instructions of each loop whose only branch is the one back to its start."""
    _, *parts = LABEL.split(text)
    for label, block in zip(parts[::2], parts[1::2], strict=True):
        lines = [line.strip() for line in block.splitlines() if re.match(r"\t[a-z]", line)]
        branches = [i for i, line in enumerate(lines) if ".LBB" in line]
        if branches and lines[branches[0]].endswith(label):
            yield lines[: branches[0] + 1]


def opcode_counts(loop):
    return Counter(line.split()[0] for line in loop)


def loop_with_most(text, instruction):
    return max(straight_loops(text), key=lambda loop: opcode_counts(loop)[instruction])


@pytest.mark.parametrize(
    "left, right, sums, processor, instruction",
    [
        ("f32", "f32", "f32", "aarch64", "fmla"),
        ("f32", "f32", "f32", "cortex-a76", "fmla"),
        ("i8", "i8", "i32", "cortex-a76", "sdot"),
        ("i8", "u8", "i32", "neoverse-v1", "usdot"),
        ("bf16", "bf16", "bf16", "neoverse-v1", "bfdot"),
    ],
)
def test_a_product_multiplies_by_element_in_registers(tfc, left, right, sums, processor, instruction):
    parameters = f"a: {left}[512, 512], b: {right}[512, 512]"
    loop = loop_with_most(assembly(tfc, parameters, f"a.astype({sums}) @ b.astype({sums})", processor), instruction)
    products = [line for line in loop if line.startswith(instruction)]
    accumulators = {line.split()[1] for line in products}
    assert len(accumulators) == 24
    assert all(line.endswith("[0]") for line in products)
    assert len(products) > 0.65 * len(loop)
    assert not any("[sp" in line for line in loop)  # Nothing is spilled to the stack.


@pytest.mark.parametrize(
    "result, instruction",
    [("sum(x, axis=1)", "fadd"), ("max(x, axis=1)", "fmax"), ("softmax(x, axis=1)", "fmla"), ("tanh(x)", "fmla")],
)
def test_rows_of_any_length_have_a_loop_of_whole_vectors_without_branches(tfc, result, instruction):
    loop = loop_with_most(assembly(tfc, "x: f32[n, m]", result, "cortex-a76", "n=1001", "m=1003"), instruction)
    work = [line for line in loop if line.startswith(instruction)]
    assert len(work) >= 4 and all(".4s" in line for line in work)
    single_lane_moves = {"ld1", "st1", "umov"}
    assert not single_lane_moves & opcode_counts(loop).keys()


def test_a_transpose_takes_two_permutations_per_vector(tfc):
    text = assembly(tfc, "x: f32[n, m]", "transpose(x) * 2", "cortex-a76", "n=1001", "m=1003")
    loop = loop_with_most(text, "trn1")
    permutations = [line for line in loop if re.match(r"\w+\tv", line) and not line.startswith(("fadd", "fmul"))]
    assert opcode_counts(loop)["str"] == 4
    assert len(permutations) <= 8


def test_a_gather_has_no_branch_for_each_lane(tfc):
    text = assembly(tfc, "x: f32[n], i: i32[4096]", "x[i]", "cortex-a76")
    gathers = [block for block in LABEL.split(text) if re.search(r"ld1\t\{ v\d+\.s \}\[1\]", block)]
    assert gathers and not re.search(r"\ttbn?z\t", text)


@pytest.mark.parametrize("name", ["cortex-a7", "neoverse-z9", "arm64"])
def test_an_unknown_processor_is_refused_with_examples(tfc, name):
    Path("f.tfc").write_text("@jit\ndef f(x: f32[n]):\n    return x\n")
    done = tfc("compile", "f.tfc", "--target", f"cpu:{name}")
    assert done.returncode == 2
    assert f"'{name}' is no processor that LLVM knows" in done.stderr and "'aarch64' or 'cortex-a76'" in done.stderr
