"""A Python function's source as a script, for the evaluator to run."""

import ast
import builtins
import functools
import inspect
import types
from collections.abc import Callable
from typing import Any

from tfc import _core
from tfc._errors import Error

# The script language's own forms of these take traced values. All other builtins are Python's.
_SCRIPT_BUILTINS = frozenset(
    "abs all any dict divmod enumerate filter float int len list map max min range reversed round slice sorted tuple "
    "zip".split()
)


@functools.cache
def _show_in_errors(filename: str, text: str) -> None:
    _core.add_source(filename, text)


def _definition(function: types.FunctionType) -> tuple[ast.FunctionDef, list[str]]:
    """The function's syntax tree, and the lines of its file or cell."""
    if not isinstance(function, types.FunctionType) or function.__name__ == "<lambda>":
        _core.fail("@script needs a function that def made, and must be its innermost decorator", "ArgumentError")
    code = function.__code__
    try:
        lines, _ = inspect.findsource(code)
    except OSError:
        _core.fail(f"@script cannot find the source of {code.co_name}; define it in a file or a notebook", "Error")
    start = code.co_firstlineno
    block = "".join(inspect.getblock(lines[start - 1 :]))
    # A notebook's cell may hold what is not Python, so only this block is parsed, at its own lines and columns.
    opening = "\n" * (start - 2) + "if True:\n" if block[0].isspace() else "\n" * (start - 1)
    nodes = ast.walk(ast.parse(opening + block))
    found = next((node for node in nodes if isinstance(node, ast.FunctionDef)), None)
    if found is None or found.name != code.co_name or hasattr(function, "__wrapped__"):
        _core.fail("@script needs a function that def made, and must be its innermost decorator", "ArgumentError")
    return found, lines


class _Text:
    """Lines of source in which parts are overwritten, while all else keeps its place."""

    def __init__(self, lines: list[str], node: ast.FunctionDef) -> None:
        # The syntax tree counts columns in bytes.
        kept = range(node.lineno - 1, node.end_lineno or 0)
        self.lines = [bytearray(lines[i].rstrip("\r\n").encode() if i in kept else b"") for i in range(kept.stop)]

    def blank(self, start: tuple[int, int], stop: tuple[int, int]) -> None:
        for number in range(start[0], stop[0] + 1):
            line = self.lines[number - 1]
            first = start[1] if number == start[0] else 0
            last = stop[1] if number == stop[0] else len(line)
            line[first:last] = b" " * (last - first)

    def write(self, at: tuple[int, int], text: str) -> None:
        """Overwrites blanks, and makes room if there are too few."""
        line = self.lines[at[0] - 1]
        room = len(line[at[1] :]) - len(line[at[1] :].lstrip())
        line[at[1] : at[1] + min(room, len(text.encode()))] = text.encode()

    def __str__(self) -> str:
        return "".join(line.decode() + "\n" for line in self.lines)


def _start(node: ast.stmt | ast.expr | ast.arg) -> tuple[int, int]:
    decorators = getattr(node, "decorator_list", None)
    return (decorators[0].lineno, node.col_offset) if decorators else (node.lineno, node.col_offset)


def _stop(node: ast.stmt | ast.expr | ast.arg) -> tuple[int, int]:
    return node.end_lineno or 0, node.end_col_offset or 0


def _as_script(node: ast.FunctionDef, lines: list[str], parameters: list[str]) -> str:
    """The function with plain parameters, since Python binds its arguments, and without Python's annotations."""
    text = _Text(lines, node)
    for inner in (inner for statement in node.body for inner in ast.walk(statement)):
        if isinstance(inner, ast.arg) and inner.annotation:
            text.blank((inner.lineno, inner.col_offset + len(inner.arg.encode())), _stop(inner))
        elif isinstance(inner, ast.AnnAssign) and inner.value:
            text.blank(_stop(inner.target), _stop(inner.annotation))
        elif isinstance(inner, ast.AnnAssign):
            text.blank(_start(inner), _stop(inner))
            text.write(_start(inner), "pass")
    header = (node.lineno, node.col_offset)
    body = _start(node.body[0])
    is_body_indented = not text.lines[body[0] - 1][: body[1]].strip()
    text.blank(header, (body[0], 0) if is_body_indented else body)
    text.write(header, f"def {node.name}({', '.join(parameters)}):" + ("" if body[0] > node.lineno else " "))
    if node.col_offset > 0:
        text.lines[node.lineno - 2] = bytearray(b"if True:")
    return str(text)


def _check_statements(node: ast.FunctionDef, function: types.FunctionType) -> None:
    """The evaluator has its own copies of outer names, and its own meaning for `import`."""
    code = function.__code__
    for inner in ast.walk(node):
        if isinstance(inner, ast.Global) or (isinstance(inner, ast.Nonlocal) and {*inner.names} & {*code.co_freevars}):
            problem = "cannot assign names from outside itself; use a tfc.variable"
        elif isinstance(inner, ast.Import | ast.ImportFrom):
            problem = "cannot import; do that above it"
        else:
            continue
        message = f"{code.co_filename}:{inner.lineno}: error: a @script function {problem}"
        raise Error(message, code.co_filename, inner.lineno)


def _global_names(code: types.CodeType) -> set[str]:
    """The global names that the function and those inside it use. Python lists attributes' names among them too."""
    inner = (constant for constant in code.co_consts if isinstance(constant, types.CodeType))
    return set(code.co_names).union(*map(_global_names, inner))


def _outer_values(function: types.FunctionType, names: set[str]) -> dict[str, Any]:
    visible = {name: getattr(builtins, name) for name in names - _SCRIPT_BUILTINS if hasattr(builtins, name)}
    visible |= {name: function.__globals__[name] for name in names if name in function.__globals__}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or ()):
        try:
            visible[name] = cell.cell_contents
        except ValueError:  # The function around it has not set that name yet.
            visible.pop(name, None)
    return visible


def evaluated(function: types.FunctionType) -> Callable[..., Any]:
    """A function that has the evaluator run this one's source."""
    node, lines = _definition(function)
    _check_statements(node, function)
    code = function.__code__
    signature = inspect.signature(function)
    _show_in_errors(code.co_filename, "".join(lines))
    parsed = _core.ScriptFunction(code.co_filename, _as_script(node, lines, list(signature.parameters)), node.name)
    mentioned = {inner.id for statement in node.body for inner in ast.walk(statement) if isinstance(inner, ast.Name)}
    outer_names = mentioned & _global_names(code)

    def run(*arguments: Any, **keywords: Any) -> Any:
        bound = signature.bind(*arguments, **keywords)
        bound.apply_defaults()
        return parsed(_outer_values(function, outer_names), tuple(bound.arguments.values()))

    return run
