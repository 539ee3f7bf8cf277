"""A table of figures that grows as training goes."""

import os
import time
import warnings
from collections.abc import Iterable, Mapping
from numbers import Real
from pathlib import Path
from typing import Any

from thnn._files import append


class Logger:
    """Writes tab-separated rows to a file, which it first empties, or else to standard output.

    `timestamp` adds the date and time to the file's name. `symbols` holds each column's values,
    under its position after `setNames`, and otherwise under its name. Nothing is ever plotted.
    """

    def __init__(
        self, filename: str | os.PathLike[str] | None = None, timestamp: bool | None = False
    ) -> None:
        self.name = "stdout" if filename is None else os.fspath(filename)
        self.names: list[Any] = []
        self.symbols: dict[Any, list[float | str]] = {}
        self._path = None
        if filename is not None:
            suffix = time.strftime("-%Y_%m_%d_%H:%M:%S") if timestamp else ""
            self._path = Path(self.name + suffix).absolute()
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._path.write_bytes(b"")

    def setNames(self, names: Iterable[str]) -> "Logger":
        """Write the heading, so that rows can be lists."""
        self._write(map(str, names := list(names)))
        self.names, self.symbols = names, {position: [] for position in range(len(names))}
        return self

    def add(self, symbols: Mapping[Any, float | str] | Iterable[float | str]) -> None:
        """Write a row: a list in the order of the columns, or a dict by their names.

        Without `setNames`, the first row names the columns. A column left out gets an empty cell.
        """
        if isinstance(symbols, Mapping):
            row = dict(symbols)
        else:
            row = {
                self.names[position] if position < len(self.names) else position: value
                for position, value in enumerate(symbols)
            }
        cells = {name: cell(name, value) for name, value in row.items()}
        if not self.names:
            self._write(map(str, row))
            self.names, self.symbols = list(row), {name: [] for name in row}
        for name in row:
            if name not in self.names:
                raise ValueError(f"Logger: there is no column {name!r}, only {self.names}")
        self._write(cells.get(name, "") for name in self.names)
        for name, column in zip(self.names, self.symbols.values(), strict=True):
            if name in row:
                column.append(row[name])

    def plot(self, *names: str) -> None:
        """Warn that there is no plotting, and let the script go on."""
        warnings.warn(f"Logger does not plot; the figures are in {self.name}", stacklevel=2)

    def style(self, symbols: object) -> "Logger":
        """Accept and ignore the styles of a plot."""
        return self

    def setlogscale(self, state: bool) -> None:
        """Accept and ignore the scale of a plot."""

    def display(self, state: bool) -> None:
        """Accept and ignore whether to show a plot."""

    def _write(self, cells: Iterable[str]) -> None:
        line = "".join(f"{text}\t" for text in cells)
        if self._path is None:
            print(line, flush=True)
            return
        append(self._path, f"{line}\n".encode())


def cell(name: object, value: object) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, Real):
        return f"{float(value):11.4e}"
    raise TypeError(f"Logger: {name!r} is {type(value).__name__}, expected a number or a string")
