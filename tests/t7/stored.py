"""Files as other programs wrote them, made field by field."""

import struct

import numpy as np

from tests.torch7 import dumps, loads
from thnn import t7


def record(name, /, **fields):
    return t7.UnknownObject(name, 1, fields)


def stored(name, /, **fields):
    return dumps(record(name, **fields))


def load_stored(name, /, **fields):
    return loads(stored(name, **fields))


def ints(*values):
    return struct.pack(f"<{len(values)}i", *values)


def header(index, name):
    return ints(4, index, 3) + b"V 1" + ints(len(name)) + name.encode()


def tensor(shape, strides, offset=1, count=6, kind="Double", dtype="<f8", long="<i8"):
    """Return a file of one tensor on a storage of the numbers 0 to 5."""
    layout = ints(len(shape)) + np.array([*shape, *strides, offset], long).tobytes()
    elements = np.array(count, long).tobytes() + np.arange(6, dtype=dtype).tobytes()
    return header(1, f"torch.{kind}Tensor") + layout + header(2, f"torch.{kind}Storage") + elements
