"""A `torch.Generator`, which is stored as the raw bytes of TH's C struct."""

import math
import struct
from typing import Any

import numpy as np

from thnn import Generator
from thnn._typing import Array
from thnn.t7._source import BinarySource

WORDS = 624
# The first seed, how many words are left plus one, whether it is seeded, how many are used, and the
# words. Then a normal draw's two uniform ones, its radius, and whether its sine is still to come.
LAYOUTS = {8: f"QiiQ{WORDS}Qdddi4x", 4: f"IiiI{WORDS}Idddi4x"}  # by the bytes of a long


def read_generator(source: BinarySource) -> Generator:
    source.has_met_a_long = True
    order = "<" if source.byteorder == "little" else ">"
    layout = struct.Struct(order + LAYOUTS[source.long_bytes])
    data = source.array(layout.size, np.dtype(np.uint8)).tobytes()
    _, left, seeded, _, *words, turn, _, radius, has_spare = layout.unpack(data)
    if (
        seeded != 1
        or not 1 <= left <= WORDS
        or max(words) >> 32
        or (has_spare and not 0 <= turn <= 1)
    ):
        raise source.error("a torch.Generator is not in a state that it could have reached")
    generator: Any = Generator(0)
    spare = radius * math.sin(2 * math.pi * turn) if has_spare else None
    generator.__setstate__((words, WORDS + 1 - left, spare))
    return generator  # type: ignore[no-any-return]


def generator_bytes(generator: Any) -> Array:
    *_, (words, used, spare) = generator.__reduce__()
    normal = 0.25, 0, spare or 0, spare is not None  # a quarter turn has the sine 1
    data = struct.pack("<" + LAYOUTS[8], 0, WORDS + 1 - used, 1, used, *words, *normal)
    return np.frombuffer(data, np.uint8)
