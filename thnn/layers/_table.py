"""The tables that symbols and programs print as."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np


def operand_text(operand: Any) -> str:
    if isinstance(operand, np.ndarray):
        return f"array{operand.shape}"
    return str(getattr(operand, "name", operand))


def call_text(operands: Iterable[Any], attributes: dict[str, Any]) -> str:
    arrays = [operand_text(operand) for operand in operands if operand is not None]
    settings = [f"{name}={' '.join(repr(value).split())}" for name, value in attributes.items()]
    return ", ".join(arrays + settings)


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [headings, *rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
