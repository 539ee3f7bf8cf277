"""The only ways by which something from a file enters the source: as a number, or as a name."""

import keyword
import math
import numbers
import re
from typing import Any

import numpy as np

LONGEST_NAME = 80

# The attributes of torch.nn.Module, which a layer's name must not hide.
RESERVED = """
    T_destination add_module apply bfloat16 buffers call_super_init children compile cpu cuda double
    dtype dump_patches eval extra_repr float forward get_buffer get_extra_state get_parameter
    get_submodule half ipu load_state_dict modules mtia named_buffers named_children named_modules
    named_parameters parameters requires_grad_ set_extra_state set_submodule share_memory state_dict
    to to_empty train training type xpu zero_grad
"""


class Inexpressible(Exception):
    """PyTorch has no way to say what an op does with these operands or settings."""


class Unbounded(float):
    """An infinity or NaN, for which Python has no literal."""

    def __repr__(self) -> str:
        return f'float("{float(self)}")'


def plain(value: Any) -> Any:
    """Return numbers, or tuples and slices of them, in types that print as their own source."""
    if value is None or value is ...:
        return value
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, numbers.Integral):
        return int(value)
    if isinstance(value, np.floating | float):
        return float(value) if math.isfinite(value) else Unbounded(value)
    if isinstance(value, list | tuple):
        return tuple(map(plain, value))
    if isinstance(value, slice):
        return slice(*plain([value.start, value.stop, value.step]))
    raise Inexpressible(f"a setting is {type(value).__name__}, expected a number")


def identifier(text: str) -> str:
    """Return a name for an attribute of a module, which is `text` itself if that will do."""
    name = re.sub(r"\W+", "_", text[:LONGEST_NAME], flags=re.ASCII).strip("_") or "node"
    if name[0].isdigit() or name.startswith("register_"):
        return f"node_{name}"
    return f"{name}_node" if keyword.iskeyword(name) or name in RESERVED.split() else name


def call(function: str, *arguments: object, **keywords: tuple[object, object]) -> str:
    """Write a call. Each keyword comes with its default, and is left out if it has that value."""
    given = (f"{key}={value}" for key, (value, default) in keywords.items() if value != default)
    return f"{function}({', '.join([*map(str, arguments), *given])})"


def brief(lengths: tuple[int, ...], default: int = 1) -> int | tuple[int, ...]:
    """Return one number for a setting that is the same on every axis."""
    lengths = lengths if isinstance(lengths, tuple) else (lengths,)
    return lengths if len(set(lengths)) > 1 else (*lengths, default)[0]
