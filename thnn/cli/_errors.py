"""How the command fails: with one line and an exit status."""

import importlib
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from thnn._digits import DataError
from thnn.t7 import FormatError


class CommandError(Exception):
    """The command cannot do what it was asked to."""


def printable(text: str) -> str:
    """Escape whatever a terminal might obey: names in a file are a stranger's."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def complain(error: BaseException) -> None:
    text = str(error)
    if isinstance(error, OSError) and error.strerror:
        text = f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    elif isinstance(error, MemoryError):
        text = f"out of memory: {text}" if text else "out of memory"
    print(f"thnn: {printable(text)}", file=sys.stderr)


@contextmanager
def reporting() -> Iterator[None]:
    """Turn what is no fault of thnn's into a message and SystemExit."""
    try:
        try:
            yield
        finally:
            print(end="", flush=True)
    except BrokenPipeError:
        # The reader has seen enough. Python flushes once more as it ends, and must not fail then.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(128 + signal.SIGPIPE)
    except KeyboardInterrupt:
        print(file=sys.stderr)
        sys.exit(128 + signal.SIGINT)
    except (
        CommandError,
        DataError,
        FormatError,
        ImportError,
        MemoryError,
        NotImplementedError,
        OSError,
    ) as error:
        complain(error)
        sys.exit(1)


def optional(module: str, extra: str) -> Any:
    """Import a module that one of thnn's extras brings."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(f"{error}; install it with `pip install 'thnn[{extra}]'`") from None
