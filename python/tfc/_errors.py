"""The exceptions of tfc. The extension module raises them by these names."""

import signal
import warnings
from collections.abc import Callable
from typing import NoReturn


class Error(RuntimeError):
    """Every failure in tfc.

    `filename` and `lineno` name the line at fault. For a check inside a compiled function, that is the line that was
    traced, and not the one that called it.
    """

    def __init__(self, message: str, filename: str | None = None, lineno: int = 0) -> None:
        super().__init__(message)
        self.filename = filename
        self.lineno = lineno


class ArgumentError(Error, TypeError):
    """Arguments that do not fit a function."""


class IndexingError(Error, IndexError):
    """A subscript that does not fit its tensor."""


class MissingAttribute(Error, AttributeError):
    """An attribute that a value lacks."""


class SharingError(Error, BufferError):
    """A tensor whose memory cannot be shared in the way that was asked for."""


class Warning(UserWarning):
    """Something that is legal, and nearly always a mistake."""


for _kind in (Error, ArgumentError, IndexingError, MissingAttribute, SharingError, Warning):
    _kind.__module__ = "tfc"


def raise_at(error: BaseException, filename: str, line: int) -> NoReturn:
    """Raises the error from a frame at that line, so that tracebacks show code which the evaluator was running."""
    code = compile("raise error", filename, "exec").replace(co_firstlineno=line, co_name="<tfc script>")
    exec(code, {"error": error})
    raise AssertionError("unreachable")


def has_default_interrupt_handler() -> bool:
    return signal.getsignal(signal.SIGINT) is signal.default_int_handler


def as_python_warning(text: str, filename: str, line: int) -> None:
    warnings.warn_explicit(text.partition("warning: ")[2], Warning, filename, line)


WarningHandler = Callable[[str], object]
