"""Calls routines in every way that the contract allows, and checks that the ways agree."""

import ctypes
import math
from contextlib import contextmanager
from itertools import cycle
from types import SimpleNamespace

import numpy as np

import thnn
from tests.emulator import byte_bounds
from tests.support import ISAS, assert_close, using_isa, using_threads
from tools.headers import read_routines

ROUTINES = {routine.name: routine for routine in read_routines()}
LAYOUTS = ("stepped", "transposed", "reversed", "narrowed", "dense")
GUARD = 40
FILLER = -54321
PROCESS = ctypes.CDLL(None)
SANITIZED = hasattr(PROCESS, "__asan_init")


def same_bits(a, b):
    bits = f"u{a.itemsize}"
    return a.dtype == b.dtype and np.array_equal(a.view(bits), b.view(bits))


class Fenced:
    """A copy of an array in a given layout, amid memory that must not change.

    NaN around an input spoils any result that depends on a stray read.
    """

    def __init__(self, value, layout="dense", written=False):
        self.layout, self.shape = layout, value.shape
        filler = FILLER if written or value.dtype.kind != "f" else np.nan
        self.block = np.full(2 * value.size + 2 * GUARD, filler, value.dtype)
        self.array = self.carve(self.block)
        self.array[...] = value
        self.before = self.block.copy()

    def carve(self, block):
        shape, size = self.shape, math.prod(self.shape)
        if self.layout == "narrowed" and shape:
            wide = block[GUARD:-GUARD].reshape(*shape[:-1], 2 * shape[-1])
            return wide[..., : shape[-1]]
        if self.layout == "stepped":
            return block[GUARD:-GUARD:2].reshape(shape)
        flat = block[GUARD + 1 : GUARD + 1 + size]
        if self.layout == "channels last" and len(shape) > 2:
            return np.moveaxis(flat.reshape(shape[0], *shape[2:], shape[1]), -1, 1)
        if self.layout == "transposed":
            return flat.reshape(shape[::-1]).T
        return (flat[::-1] if self.layout == "reversed" else flat).reshape(shape)

    def untouched(self):
        return same_bits(self.block, self.before)

    def fence_intact(self):
        self.carve(self.before)[...] = self.array
        return self.untouched()


@contextmanager
def off_limits(fences):
    """Have AddressSanitizer, if it is there, report any access before or after the arrays."""
    fences = [fence for fence in fences if fence.array.size] if SANITIZED else []
    for fence in fences:
        mark("__asan_poison_memory_region", fence.block)
        mark("__asan_unpoison_memory_region", fence.array)
    try:
        yield
    finally:
        for fence in fences:
            mark("__asan_unpoison_memory_region", fence.block)


def mark(function, array):
    begin, end = byte_bounds(array)
    getattr(PROCESS, function)(ctypes.c_void_p(begin), ctypes.c_size_t(end - begin))


def is_written(argument, given):
    if argument.ctype == "thnn_inplace":
        return bool(given["inplace"])
    if argument.name.startswith("running_") and not given["train"]:
        return False
    return argument.ctype in ("thnn_out", "thnn_inout")


def blank(like):
    """Return an output whose old contents would show in any result that read them."""
    return np.broadcast_to(
        like.dtype.type(np.nan if like.dtype.kind == "f" else FILLER), like.shape
    )


def call_once(name, given, dtype, layouts=("dense",), shaped=None):
    """Call a routine on fenced copies of `given`, and return what it wrote.

    Outputs that are not given are empty Tensors, or else arrays like those in `shaped`.
    """
    layouts, passed, fences, written = cycle(layouts), {}, {}, []
    for argument in ROUTINES[name].arguments:
        key = argument.name
        value = given.get(key)
        if argument.ctype == "thnn_out" and key not in given:
            kind = np.int64 if "int64" in argument.text else dtype
            value = blank(shaped[key]) if shaped else thnn.Tensor(dtype=kind)
        if argument.ctype == "thnn_generator" and value is not None:
            value = thnn.Generator(value)
        if value is not None and is_written(argument, given):
            written.append(key)
        if isinstance(value, np.ndarray):
            value = value.astype(dtype, copy=False) if value.dtype.kind == "f" else value
            fences[key] = Fenced(value, next(layouts), key in written)
            value = fences[key].array
        passed[key] = value
    assert given.keys() <= passed.keys()
    with off_limits(fences.values()):
        assert getattr(thnn.backend, name)(**passed) is None
    for key, fence in fences.items():
        assert fence.fence_intact() if key in written else fence.untouched(), f"{name} spoilt {key}"
    return {key: np.array(passed[key]) for key in written}


def assert_same_bits(first, second):
    for key, value in first.items():
        assert same_bits(value, second[key]), f"{key} differs"


def run(name, **given):
    """Return a routine's results in float64, by argument name, once every other way agrees.

    The other ways are each ISA in both dtypes, strided and channels-last arrays, and 1, 2 and 7
    threads, which must give equal bits. Absent inputs are None, and a generator is its seed.
    """
    with using_threads(1):
        results = call_once(name, given, np.float64)
    turn = 0
    for isa in ISAS:
        for dtype in (np.float32, np.float64):
            turn += 1
            shaped = {k: v.astype(dtype) if v.dtype.kind == "f" else v for k, v in results.items()}
            mixed = LAYOUTS[-turn % len(LAYOUTS) :] + LAYOUTS[: -turn % len(LAYOUTS)]
            last = ("channels last",) * 2 + ("dense",) * (turn % 2)  # all, or all but some
            for way, layouts in enumerate((("dense",), mixed, last), turn):
                counts = (1, 2, 7) if isa == ISAS[-1] else (1, 7)
                if SANITIZED:  # where calls are slow, so the counts take turns
                    counts = (counts[way % len(counts)],)
                outcomes = []
                for threads in counts:
                    with using_isa(isa), using_threads(threads):
                        outcomes.append(call_once(name, given, dtype, layouts, shaped))
                first, *others = outcomes
                for key, value in results.items():
                    assert_close(first[key], value, f"{key} ({isa}, {dtype.__name__}, {layouts})")
                for other in others:
                    assert_same_bits(first, other)
    return SimpleNamespace(**results)


def evaluate(name, **given):
    """Return a routine's results from a single call in float64."""
    return SimpleNamespace(**call_once(name, given, np.float64))
