"""Arrays and tables of arrays in `.npy`, `.npz` and `.safetensors` files."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from thnn._files import replacing, write_npz
from thnn._typing import Array
from thnn.cli._errors import CommandError, optional

SUFFIXES = (".npy", ".npz")
POSITIONS = re.compile(r"[0-9]+(\.[0-9]+){0,31}")


def read(path: Path, names: Sequence[str] = ()) -> Any:
    """Return an array, or a table of them, in the order of `names` if they have those."""
    with path.open("rb") as file:
        if not file.peek().startswith((b"\x93NUMPY", b"PK")):
            raise CommandError("it is not a file that numpy.save or numpy.savez wrote")
        try:
            loaded = np.load(file)
            named = {"": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
        except Exception as error:  # NumPy passes on those of zipfile, zlib and tokenize
            raise CommandError(f"it cannot be read: {error}") from error
    if not named:
        raise CommandError("it holds no arrays")
    for array in named.values():
        if not isinstance(array, np.ndarray) or array.dtype.kind not in "biuf":
            kind = getattr(array, "dtype", "another kind of file")
            raise CommandError(f"it holds {kind}, expected real numbers")
    if named.keys() == set(names):
        return [named[name] for name in names]
    if names[1:] and not all(POSITIONS.fullmatch(x.removeprefix("arr_") or "0") for x in named):
        raise CommandError(f"it holds {list(named)}, expected {list(names)} or unnamed arrays")
    if all(map(POSITIONS.fullmatch, named)):
        return nested({tuple(map(int, name.split("."))): x for name, x in named.items()})
    arrays = list(named.values())
    return arrays if len(arrays) > 1 else arrays[0]


def nested(placed: dict[tuple[int, ...], Array]) -> Any:
    if list(placed) == [()]:
        return placed[()]
    heads = sorted({place[:1] for place in placed})
    if heads != [(index,) for index in range(len(heads))]:
        raise CommandError("its arrays are numbered, but not as a table is: 0, 1, 2.0, 2.1, ...")
    return [nested({p[1:]: x for p, x in placed.items() if p[:1] == head}) for head in heads]


def numbered(value: Any, place: tuple[int, ...] = ()) -> Iterator[tuple[str, Array]]:
    """Yield the arrays of a table under the names from which `read` builds it again."""
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from numbered(item, (*place, index))
    elif isinstance(value, np.ndarray):
        yield ".".join(map(str, place)) or "output", value
    else:
        raise CommandError(f"the output holds {type(value).__name__}, expected tensors")


def write(path: Path, value: Any) -> None:
    named = dict(numbered(value))
    if path.suffix.lower() == ".npz":
        write_npz(path, named)
    elif isinstance(value, list):
        raise CommandError(f"the output is a table of {len(value)}, which needs a .npz file")
    else:
        with replacing(path) as file:
            np.save(file, value)


def write_safetensors(path: Path, named: dict[str, Array]) -> None:
    if "__metadata__" in named:
        raise CommandError("safetensors keeps the name __metadata__ for itself; write a .npz file")
    dense = {name: np.ascontiguousarray(array) for name, array in named.items()}
    data = optional("safetensors.numpy", "safetensors").save(dense)
    with replacing(path) as file:
        file.write(data)
