"""Writing a file so that it is never seen, or left, half written."""

import io
import os
import secrets
import shutil
import signal
import threading
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, NoReturn

import numpy as np

ENDING_SIGNALS = (signal.SIGTERM, signal.SIGHUP)


class CheckedWriter(io.BufferedWriter):
    """Hides its descriptor. Given one, NumPy and Pillow write to it, and miss a short write."""

    def fileno(self) -> NoReturn:
        raise io.UnsupportedOperation("fileno")


@contextmanager
def temporary(path: Path) -> Iterator[None]:
    """Remove a file afterwards, also if a signal ends the process meanwhile."""

    def end(number: int, _: object) -> None:
        path.unlink(missing_ok=True)
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    may_handle = threading.current_thread() is threading.main_thread()
    fatal = [n for n in ENDING_SIGNALS if may_handle and signal.getsignal(n) == signal.SIG_DFL]
    try:
        for number in fatal:
            signal.signal(number, end)
        yield
    finally:
        with suppress(OSError):  # it may never have been made
            path.unlink()
        for number in fatal:
            signal.signal(number, signal.SIG_DFL)


@contextmanager
def naming(path: Path, *aliases: str) -> Iterator[None]:
    """Have the system's errors name the file that the user knows."""
    try:
        yield
    except OSError as error:
        if error.errno and error.filename in (None, *aliases):
            error.filename = str(path)
        raise


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Open a draft that takes the place of `path` once it is whole and on the disk."""
    named = Path(path)
    if named.exists() and not named.is_file():  # a pipe or a device must stay what it is
        with naming(named), CheckedWriter(io.FileIO(str(named), "w")) as file:
            yield file
        return
    target = named.resolve()
    draft = target.with_name(f".{secrets.token_hex(8)}.tmp")
    with naming(named, str(draft)), temporary(draft):
        with CheckedWriter(raw := io.FileIO(str(draft), "x")) as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(raw)
        draft.replace(target)


def append(path: Path, data: bytes) -> None:
    """Add all of `data` to a file, or none of it."""
    size = path.stat().st_size if path.exists() else 0
    try:
        with naming(path), path.open("ab") as file:
            file.write(data)
    except OSError:
        with suppress(OSError):
            os.truncate(path, size)
        raise


def write_npz(path: str | os.PathLike[str], arrays: Mapping[str, Any]) -> None:
    # np.savez would take the names "file" and "allow_pickle" for its own arguments.
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array)
