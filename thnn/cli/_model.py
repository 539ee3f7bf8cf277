"""Running a checkpoint's model: its type, its layers' outputs, and where it fails."""

import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np

from thnn import nn
from thnn.cli._contents import LONGEST_NAME, ROOT, Entry, class_name, layers
from thnn.cli._errors import CommandError, printable


def shape_text(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(shape_text, value))}]"
    return "x".join(map(str, value.shape)) if isinstance(value, np.ndarray) else "-"


def title(module: Any) -> str:
    """Return the first line of what a module prints."""
    text = class_name(module)
    if not layers(module):  # a container would print all within it
        with suppress(Exception):  # it prints stored fields, which may be absent or anything
            text = repr(module)
    return printable(text.partition("\n")[0].removesuffix(" {")[:LONGEST_NAME])


@contextmanager
def blaming(model: Entry) -> Iterator[None]:
    """Report a failure in one line, with the path of the innermost layer that was at work."""
    try:
        with np.errstate(all="ignore"):
            yield
    except (MemoryError, OSError, ImportError):
        raise
    except Exception as error:  # a stored field can make a layer raise anything
        entries = {id(entry.value): entry.same_as or entry for entry in model.reach()}
        place = ""
        for frame, _ in traceback.walk_tb(error.__traceback__):
            module = frame.f_locals.get("self")
            if isinstance(module, nn.Module) and (entry := entries.get(id(module))):
                place = "" if entry.path == ROOT else f"layer {entry.path}: "
        cause = str(error).partition("\n")[0] or type(error).__name__
        kind = NotImplementedError if isinstance(error, NotImplementedError) else CommandError
        raise kind(place + cause) from error


@contextmanager
def replaying(model: Entry, input: Any) -> Iterator[None]:
    """Work on a copy of a model fails in layers that `blaming` cannot place: let the model fail."""
    try:
        yield
    except MemoryError:
        raise
    except Exception:
        model.value.forward(input)
        raise


def retype(model: Entry, dtype: str | None, cache: dict[Any, Any] | None = None) -> np.dtype[Any]:
    """Give a whole model one type, by default the widest of its weights, and return that."""
    if dtype is None:
        arrays = [entry.value for entry in model.reach() if isinstance(entry.value, np.ndarray)]
        widths = [array.itemsize for array in arrays if array.dtype.kind == "f"]
        is_double = max(widths) == 8 if widths else model.value.type() == "torch.DoubleTensor"
        dtype = "float64" if is_double else "float32"
    with blaming(model):
        model.value.type(dtype, cache)
    return np.dtype(dtype)


def prepare(model: Entry, dtype: str | None = None, train: bool = False) -> np.dtype[Any]:
    """Make a model ready to run, and return the type that it takes."""
    for module in model.modules():
        if hasattr(module, "remember_states"):  # torch-rnn's go on from the last sequence
            vars(module)["remember_states"] = False
        if hasattr(type(module), "hasMemory"):  # and so may those of rnn
            module.remember("neither").forget()
    with blaming(model):
        if train:
            model.value.training()
        else:
            model.value.evaluate()
    return retype(model, dtype)


def watch(module: nn.Module, see: Callable[[Any], object]) -> None:
    """Show `see` each output as it is made, before an in-place layer can change it."""
    update = module.updateOutput

    def watched(input: Any) -> Any:
        see(output := update(input))
        return output

    vars(module)["updateOutput"] = watched
