"""Sends the backend's calls to tests/c/runner.c, so that the tests can run on an emulated CPU."""

import atexit
import ctypes
import shlex
import struct
import subprocess
from functools import partial

import numpy as np

import thnn
from tools.headers import read_routines

CALL, USE_ISA, SET_THREADS, SET_FAST_CONVOLUTION, FORCE_CONVOLUTION = range(5)
DTYPES = (np.float32, np.float64, np.int64)
ERRORS = (None, TypeError, ValueError, IndexError, MemoryError)
TENSORS = ("thnn_in", "thnn_out", "thnn_inout", "thnn_inplace")


def byte_bounds(array):
    """Return the first address of an array's memory, and the one after its last."""
    start = array.__array_interface__["data"][0]
    if array.size == 0:
        return start, start
    reach = [(size - 1) * stride for size, stride in zip(array.shape, array.strides, strict=True)]
    backward = sum(step for step in reach if step < 0)
    return start + backward, start + sum(reach) - backward + array.itemsize


def merged(spans):
    """Join the spans that overlap, so that arguments share memory there as they do here."""
    blocks = []
    for begin, end in sorted(spans):
        if blocks and begin <= blocks[-1][1]:
            blocks[-1][1] = max(blocks[-1][1], end)
        else:
            blocks.append([begin, end])
    return blocks


class Emulator:
    """A runner in another process, with the private switches of the library."""

    def __init__(self, command):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = subprocess.Popen(shlex.split(command), **pipes)
        atexit.register(self.process.communicate)
        self.isa, self.compiler = self.receive().decode(), self.receive().decode()

    def stand_in_for_backend(self):
        for number, routine in enumerate(read_routines()):
            setattr(thnn.backend, routine.name, partial(self.call, number, routine.arguments))
        thnn.set_num_threads = lambda count: self.send(SET_THREADS, count or 0)
        thnn.set_fast_convolution = lambda on: self.send(SET_FAST_CONVOLUTION, on)
        info = thnn.build_info() | {"isa": self.isa, "compiler": self.compiler}
        thnn.build_info = info.copy

    def thnn_private_use_isa(self, name):
        self.send(USE_ISA)
        self.process.stdin.write(struct.pack("16s", name))
        return bool(self.receive_integer())

    def thnn_private_allow_convolution(self, methods):
        self.send(FORCE_CONVOLUTION, methods)

    def send(self, *integers):
        self.process.stdin.write(struct.pack(f"{len(integers)}q", *integers))

    def receive_integer(self):
        self.process.stdin.flush()
        word = self.process.stdout.read(8)
        assert word, f"the runner ended with status {self.process.wait()}"
        return struct.unpack("q", word)[0]

    def receive(self):
        return self.process.stdout.read(self.receive_integer())

    def call(self, number, arguments, *positional, **named):
        values = dict(zip((a.name for a in arguments), positional, strict=False)) | named
        given = [(a.ctype, values[a.name]) for a in arguments if a.ctype != "thnn_unused"]
        tensors = [value for ctype, value in given if ctype in TENSORS and value is not None]
        arrays = [np.asarray(tensor) for tensor in tensors]  # these keep the blocks alive
        blocks = merged(map(byte_bounds, arrays))

        self.send(CALL, number, len(blocks))
        for begin, end in blocks:
            self.send(begin, end - begin)
            self.process.stdin.write(ctypes.string_at(begin, end - begin))
        for ctype, value in given:
            self.send_argument(ctype, value)

        error, message = ERRORS[self.receive_integer()], self.receive().decode()
        for begin, end in blocks:
            ctypes.memmove(begin, self.receive(), end - begin)
        for tensor in tensors:
            if self.receive_integer():
                shape = np.frombuffer(self.receive(), np.int64).tolist()
                tensor.resize_(shape).copy_(np.frombuffer(self.receive(), tensor.dtype))
        if error:
            raise error(message)

    def send_argument(self, ctype, value):
        self.send(value is not None)
        if value is None:
            return
        if ctype in TENSORS:
            array = np.asarray(value)
            resizable = ctype == "thnn_out" and isinstance(value, thnn.Tensor)
            self.send(DTYPES.index(array.dtype), not array.flags.writeable, resizable, array.ndim)
            self.send(*array.shape, *(stride // array.itemsize for stride in array.strides))
            self.send(array.__array_interface__["data"][0])
        elif ctype == "thnn_generator":
            words, used, _ = value.__reduce__()[2]
            self.send(used, *words)
        elif ctype == "thnn_per_axis":
            self.send(np.size(value), *np.ravel(value))
        elif ctype == "double":
            self.process.stdin.write(struct.pack("d", value))
        else:
            self.send(int(value))
