"""Plays the host of a drop-in library, with the stand-in for TH."""

import ctypes
import subprocess
from pathlib import Path

import numpy as np

import thnn
from tools.compiler import words

HERE = Path(__file__).parent
TYPES = {"float32": "Float", "float64": "Double", "int64": "Long"}


def folder_of(host):
    return Path(thnn.get_library_dir(), "thnn", host)


def compile_c(*options):
    subprocess.run([*words("CC", "cc"), *options, *words("LDFLAGS")], check=True, timeout=300)


class Storage(ctypes.Structure):
    _fields_ = (("data", ctypes.c_void_p), ("size", ctypes.c_int64))


class Fields(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.POINTER(ctypes.c_int64)) for name in ("size", "stride")),
        *(("rank", ctypes.c_int), ("storage", ctypes.POINTER(Storage)), ("offset", ctypes.c_int64)),
    )


class HostError(Exception):
    pass


class Tensor:
    """It starts 3 elements into its storage. One with contents has its axes in reverse order."""

    def __init__(self, th, dtype, contents=()):
        self._as_parameter_, self.dtype = th.new_tensor(), np.dtype(dtype)
        self.fields, shape = self._as_parameter_.contents, np.shape(contents)[::-1]
        self.fields.offset = 3
        resize = getattr(th, f"TH{TYPES[self.dtype.name]}Tensor_resizeNd")
        resize(self, len(shape), (ctypes.c_int64 * len(shape))(*shape), None)
        for numbers in self.fields.size, self.fields.stride:
            for axis, number in enumerate(numbers[: self.fields.rank][::-1]):
                numbers[axis] = number
        if self.fields.rank:
            self.array[...] = contents

    @property
    def array(self):
        fields, item, storage = self.fields, self.dtype.itemsize, self.fields.storage.contents
        if not fields.rank:
            return np.empty(0, self.dtype)
        memory = (ctypes.c_char * (storage.size * item)).from_address(storage.data)
        strides = [item * step for step in fields.stride[: fields.rank]]
        return np.ndarray(
            fields.size[: fields.rank], self.dtype, memory, fields.offset * item, strides
        )


class Host:
    def __init__(self, name, th):
        self.th, self.library = th, ctypes.CDLL(folder_of(name) / "libTHNN.so")

    def tensor(self, contents=(), dtype=np.float64):
        return Tensor(self.th, dtype, contents)

    def __call__(self, routine, *arguments, dtype=np.float64):
        """Integers go as longs, of which a function that takes an int reads the lower half."""
        wrappers = {int: ctypes.c_int64, float: ctypes.c_double}
        passed = [wrappers[type(x)](x) if type(x) in wrappers else x for x in arguments]
        error = (ctypes.c_char * 1024).in_dll(self.th, "last_error")
        error.value = b""
        function = getattr(self.library, f"THNN_{TYPES[np.dtype(dtype).name]}{routine}")
        function(*[None] * (not routine.startswith("unfolded")), *passed)
        if error.value:
            raise HostError(error.value.decode())
