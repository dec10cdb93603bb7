"""The REPL, on piped input and through a pseudo-terminal."""

import re

import pexpect
import pytest

CTRL_A, CTRL_C, UP = "\x01", "\x03", "\x1b[A"

PIPED = """\
@jit
def f(x):
    y = x * 2

    return y
f(arange(3))
if False:
    print("no")
else:
    print("yes")
[1,
2]
oops
_ + [3]
for i in range(2):
    print(i)
"""


def test_piped_input_goes_on_after_an_error_and_ends_with_status_1(tfc):
    done = tfc(stdin=PIPED)
    assert done.stdout == "[0 2 4]\nyes\n[1, 2]\n[1, 2, 3]\n0\n1\n"
    assert "unknown name 'oops'" in done.stderr
    assert done.returncode == 1
    assert tfc(stdin="1 + 1").returncode == 0


def test_a_statement_may_span_many_lines(tfc):
    text = "x = [(\n" + "1,\n" * 50000 + "), '''\n]\n''', \\\n2]\nprint(len(x[0]), x[1:])"
    assert tfc(stdin=text).stdout == "50000 ['\\n]\\n', 2]\n"


def test_commands_show_an_expression(tfc):
    commands = [
        "x = ones([100])",
        ":graph exp(x)",
        ":llvm x + 1",
        ":explain sum(x)",
        ":profile x * x",
        ":plan",
        "7 * 6",
    ]
    done = tfc(stdin="\n".join(commands))
    assert re.search(r"exp.*define void.*kernel 1.*GB/s.*\n42\n$", done.stdout, re.DOTALL)
    assert done.stderr == "error: ':plan' needs an expression after it\n"


class Terminal:
    def __init__(self, tfc):
        self.child = pexpect.spawn(str(tfc.path), encoding="utf-8", timeout=120)
        self.child.expect_exact(">>> ")

    def type(self, keys, prompt="\n>>> "):
        """Gives what appears before the next prompt."""
        self.child.send(keys)
        self.child.expect_exact(prompt)
        return self.child.before

    def leave(self):
        self.child.sendeof()
        self.child.expect(pexpect.EOF)
        self.child.close()
        assert self.child.exitstatus == 0


@pytest.fixture
def terminal(tfc, monkeypatch):
    monkeypatch.setenv("TERM", "vt100")
    session = Terminal(tfc)
    yield session
    session.child.close(force=True)


def test_a_terminal_takes_blocks_and_shows_errors_and_help(terminal):
    terminal.type("def f(x):\r", "... ")
    terminal.type("\treturn x * 111\r", "... ")
    terminal.type("\r")
    assert "did you mean 'print'?" in terminal.type("pritn(1)\r")
    assert "[  0 111 222]" in terminal.type("f(arange(3))\r")
    assert "The square root" in terminal.type("help(sqrt)\r")
    assert "s\r" in terminal.type(":time f(2)\r")
    terminal.leave()


def test_editing_completion_and_history(tfc, terminal):
    assert "579" in terminal.type(f"456{CTRL_A}123+\r")
    terminal.type("some_tensor = ones([7, 5])\r")
    assert "(7, 5)" in terminal.type("some_te\t.sha\t\r")
    terminal.leave()
    again = Terminal(tfc)
    assert "579" in again.type(UP * 3 + "\r")
    again.leave()


@pytest.mark.parametrize("endless", ["while True: pass", "spin(ones([2]))"])
def test_ctrl_c_leaves_the_state_usable(terminal, endless):
    terminal.type("spin = jit(lambda x: while_loop(lambda v: sum(v) > 0, x, lambda v: v * 1.0 + 0.5))\r")
    terminal.type("kept = 6\r")
    terminal.type("if True:\r", "... ")
    # The word is split so that the echo of this line does not match it.
    terminal.type(" print('under' + 'way')\r", "... ")
    terminal.type(f" {endless}\r\r", "underway")
    assert "interrupted" in terminal.type(CTRL_C)
    terminal.type("half a line", "line")
    terminal.type(CTRL_C)
    assert "666" in terminal.type("kept * 111\r")


def test_progress_shows_only_on_a_terminal(tfc, terminal):
    assert "0/7" in terminal.type("[i for i in progress(range(7))]\r")
    assert tfc.run("print([i for i in progress(range(2))])") == "[0, 1]\n"
