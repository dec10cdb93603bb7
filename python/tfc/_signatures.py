"""What the annotations of a function's parameters say to tfc."""

import inspect
import typing
from collections.abc import Callable
from typing import Any

from tfc._core import DType
from tfc._protocols import Spec


class static:
    """The annotation of a parameter that belongs to the signature: each of its values has a trace of its own."""


def signature_of(function: Callable[..., Any]) -> inspect.Signature:
    try:
        return inspect.signature(function)
    except ValueError:  # Some builtins have none.
        return inspect.signature(lambda *arguments, **keywords: None)


def resolved(annotation: Any, function: Callable[..., Any]) -> Any:
    """The object that an annotation names. Of `Annotated[Tensor, f32["n"]]`, that is the part that tfc reads."""
    if isinstance(annotation, str):
        try:
            annotation = eval(annotation, getattr(inspect.unwrap(function), "__globals__", {}))
        except NameError:  # A name that exists only for type checkers.
            return annotation
    notes = typing.get_args(annotation) if typing.get_origin(annotation) is typing.Annotated else (annotation,)
    return next((note for note in notes if isinstance(note, Spec | DType) or note is static), notes[0])


def annotations_of(function: Callable[..., Any]) -> dict[str, Any]:
    parameters = signature_of(function).parameters.values()
    return {parameter.name: resolved(parameter.annotation, function) for parameter in parameters}


SpecParts = tuple[str, DType, tuple[int | str, ...]]


def spec_of(name: str, annotation: Any) -> SpecParts | None:
    """The annotation as the extension module takes it, (name, dtype, sizes), or None if it names no dtype."""
    if isinstance(annotation, DType):
        return name, annotation, ()
    return (name, annotation.dtype, annotation.sizes) if isinstance(annotation, Spec) else None
