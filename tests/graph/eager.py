"""Holds a compiled function to its eager self."""

import numpy as np

import thnn
from tests.support import signed
from thnn import layers
from thnn.autograd import vjp
from thnn.graph import compile


def listed(value):
    return list(value) if isinstance(value, list | tuple) else [value]


def compiled(function, arrays, dtype, **options):
    """Compile a function of arrays, and return it with the arrays by name."""
    inputs = {f"x{position}": array for position, array in enumerate(arrays)}
    shapes = {name: array.shape for name, array in inputs.items()}
    dtypes = {name: array.dtype for name, array in inputs.items()}
    outputs = listed(function(*map(layers.variable, inputs)))
    return compile(outputs, shapes, dtype, dtypes=dtypes, **options), inputs


def assert_same(actual, expected):
    a, b = np.asarray(actual), np.asarray(expected)
    if (a.shape, a.dtype, a.tobytes()) != (b.shape, b.dtype, b.tobytes()):  # which is quicker
        np.testing.assert_array_equal(a, b, strict=True)


def assert_like_eager(function, arrays, dtype):
    """Compare bits while the plans are made and while they are used, with new values each time."""
    program, inputs = compiled(function, arrays, dtype)
    for turn, differentiate in enumerate([False, False, True, True, True]):
        mine = {name: np.roll(array, turn) for name, array in inputs.items()}
        theirs = [array.copy() for array in mine.values()]
        thnn.manual_seed(turn)
        outputs = program.forward(**mine)
        thnn.manual_seed(turn)
        expected, pullback = vjp(lambda *traced: listed(function(*traced)), *theirs)

        for output, value, eager in zip(outputs, program._graph.outputs, expected, strict=True):
            assert_same(output, eager)
            assert (value.shape, value.dtype) == (eager.shape, eager.dtype)
        for given, eager in zip(mine.values(), theirs, strict=True):
            assert_same(given, eager)
        if differentiate:
            seeds = [
                np.resize(signed(turn + n, 1009).astype(dtype), y.shape)
                for n, y in enumerate(expected)
            ]
            gradients = program.backward(seeds)
            assert set(gradients) == {name for name, x in inputs.items() if x.dtype.kind == "f"}
            for name, eager in zip(inputs, pullback(seeds), strict=True):
                if name in gradients:
                    assert_same(gradients[name], eager)
