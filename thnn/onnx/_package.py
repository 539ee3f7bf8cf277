"""The `onnx` package is optional."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def needing_onnx(purpose: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        message = f"ONNX {purpose} needs the onnx package ({error}): pip install 'thnn[onnx]'"
        raise ModuleNotFoundError(message, name=error.name) from None
