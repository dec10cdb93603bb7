"""The `device` and `copy` keywords. A device is one of tfc's names, such as "cpu" or "cuda:1"."""

import functools
import itertools

import tfc
from tfc import Tensor, _core


def placed(x: Tensor, device: str | None) -> Tensor:
    return x if device is None or device == x.device else x.to(device)


def copied(x: Tensor) -> Tensor:
    """The same values in memory of their own, which no other library shares."""
    return _core.owned(x, True)


@functools.cache
def gpus() -> tuple[str, ...]:
    """The names of the GPUs that take a tensor."""
    names = []
    for index in itertools.count():
        try:
            names.append(_core.from_bytes(b"", tfc.u8, (0,), f"cuda:{index}").device)
        except tfc.Error:
            break
    return tuple(names)
