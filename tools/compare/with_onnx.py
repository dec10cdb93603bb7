#!/usr/bin/env python3
"""Runs ONNX's operator test data, for each case whose operators onnx_operators.tfc has and does not decline."""

import argparse
import re
import subprocess
from pathlib import Path

import numpy as np
import onnx
from harness import Arrays, Verdict, command_line, run_script
from onnx import numpy_helper

OPERATORS = (Path(__file__).parent / "onnx_operators.tfc").read_text()
KNOWN = set(re.findall(r"\b[A-Z]\w+", re.sub(r"#.*", "", OPERATORS)))
DTYPES = {1: "f32", 2: "u8", 3: "i8", 4: "u16", 5: "i16", 6: "i32", 7: "i64", 9: "bool", 10: "f16", 11: "f64"}
DTYPES |= {12: "u32", 13: "u64"}


def is_supported(graph: onnx.GraphProto) -> bool:
    dtypes = [value.type.tensor_type.elem_type for value in [*graph.input, *graph.output]]
    return all(node.op_type in KNOWN for node in graph.node) and all(dtype in DTYPES for dtype in dtypes)


def keyword(attribute: onnx.AttributeProto, inputs: Arrays) -> str:
    """Tensors among the attributes join the inputs."""
    value = onnx.helper.get_attribute_value(attribute)
    if isinstance(value, onnx.TensorProto):
        key = f"constant {len(inputs)}"
        inputs[key] = numpy_helper.to_array(value)
        text = f"x['{key}']"
    elif attribute.name in ("to", "dtype"):
        text = DTYPES[value]
    else:
        text = repr(value.decode() if isinstance(value, bytes) else value)
    return f"{'fmod_' if attribute.name == 'fmod' else attribute.name}={text}"


def script(graph: onnx.GraphProto, inputs: Arrays) -> str:
    lines = [OPERATORS]
    for node in graph.node:
        arguments = [f"x[{name!r}]" if name else "None" for name in node.input]
        arguments += [keyword(attribute, inputs) for attribute in node.attribute]
        lines.append(f"""
if x is not None:
    output_count = {len(node.output)}
    result = {node.op_type}({", ".join(arguments)})
    if result is None:
        x = None
    else:
        x.update(dict(zip({list(node.output)}, result if isinstance(result, (tuple, list)) else [result])))""")
    results = ", ".join(f"'{k}': x[{value.name!r}]" for k, value in enumerate(graph.output))
    return "\n".join([*lines, f"y = dict(declined=ones([])) if x is None else {{{results}}}"])


def run_case(folder: Path, options: argparse.Namespace, verdict: Verdict) -> bool:
    graph = onnx.load(folder / "model.onnx").graph
    if not is_supported(graph):
        return False

    def tensor(name: str) -> np.ndarray:
        return numpy_helper.to_array(onnx.load_tensor(folder / "test_data_set_0" / f"{name}.pb"))

    inputs = {value.name: tensor(f"input_{k}") for k, value in enumerate(graph.input)}
    try:
        got = run_script(options, script(graph, inputs), inputs)
    except subprocess.CalledProcessError:
        verdict.compare(folder.name, np.nan, 0)
        return True
    if "declined" in got:
        return False
    for k in range(len(graph.output)):
        ours, theirs = got[str(k)], tensor(f"output_{k}")
        agree = ours.dtype == theirs.dtype and ours.shape == theirs.shape
        agree = agree and np.allclose(
            ours, theirs, rtol=1e-3 if ours.dtype.kind == "f" else 0, atol=1e-6, equal_nan=True
        )
        verdict.compare(graph.node[0].op_type if agree else folder.name, agree, True)
    return True


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("--data", type=Path, default="/usr/share/libonnx-testdata/data/node")
    options = parser.parse_args()
    verdict, folders = Verdict(0), sorted(options.data.iterdir())
    print(f"ran {sum(run_case(folder, options, verdict) for folder in folders)} of {len(folders)} cases")
    verdict.exit()


if __name__ == "__main__":
    main()
