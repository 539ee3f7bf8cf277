"""Compiled, every op gives the bits of its eager results and gradients, from planned memory."""

import functools
import tracemalloc

import numpy as np
import pytest

from tests.graph.eager import assert_like_eager, compiled
from tests.ops import test_recorded as recorded
from tests.ops.calls import every_op
from tests.support import signed
from thnn import _memory, ops

ELEMENTS = 512 * 512
CALLS = every_op(512, 64)
calls = pytest.mark.parametrize(("name", "operands", "attributes"), CALLS)


@functools.cache
def floats(seed, shape):
    return signed(seed, *shape).astype(np.float32)


def prepared(name, operands, attributes):
    arrays = [floats(n, x).copy() if isinstance(x, tuple) else x for n, x in enumerate(operands)]
    return functools.partial(getattr(ops, name), **attributes), arrays


def test_no_op_is_left_out():
    assert {each.values[0] for each in CALLS} == set(ops.__all__) - {"copyto"}  # it is eager only


@calls
def test_like_eager(name, operands, attributes):
    assert_like_eager(*prepared(name, operands, attributes), np.float32)


@recorded.cases(lambda case: "output" in case and case["op"] != "copyto")
def test_like_eager_on_the_recorded_cases(case, dtype):
    inputs = [np.asarray(x) for x in recorded.inputs_of(case, dtype)]
    numbers = {i: x for i, x in enumerate(case["inputs"]) if not isinstance(x, str)}
    if len(numbers) == len(inputs):
        numbers = {}

    def function(*arrays):
        given = iter(arrays)
        return recorded.call(
            case, [numbers[i] if i in numbers else next(given) for i in range(len(inputs))]
        )

    assert_like_eager(function, [x for i, x in enumerate(inputs) if i not in numbers], dtype)


@recorded.cases(lambda case: case.get("raises") == "ValueError")
def test_refusals_come_before_anything_runs(case):
    arrays = [np.asarray(x) for x in recorded.inputs_of(case, np.float32)]
    with pytest.raises(ValueError, match=f"{case['op']}: "):
        compiled(lambda *symbols: recorded.call(case, symbols), arrays, np.float32)


@calls
def test_a_step_allocates_only_its_results(name, operands, attributes, monkeypatch):
    """The ops' pool recycles the results and holds nothing else. Even a mask would show."""
    program, inputs = compiled(*prepared(name, operands, attributes), np.float32)

    def step():
        return [*program.forward(**inputs), *program.backward().values()]

    step()
    monkeypatch.setattr(_memory, "pool", _memory.Pool())
    step()
    tracemalloc.start()
    results = step()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < ELEMENTS
    assert _memory.pool.bytes <= sum(result.nbytes for result in results)
