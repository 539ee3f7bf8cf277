"""A plan gives the eager results from planned memory, and never reuses what is still held."""

import itertools
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.support import signed
from thnn import backend, ops
from thnn._memory import converted, empty
from thnn.backend._inner import Rehearsal, Tape
from thnn.graph._form import Graph, Step, Value
from thnn.graph._plan import Plan
from thnn.graph._space import Space
from thnn.ops._op import Op

SHAPE = (96, 96)
BYTES = 96 * 96 * 8


class Builder:
    def __init__(self):
        self.x = Value("x", SHAPE, np.dtype(float))
        self.steps = []

    def __call__(self, op, *inputs, **attributes):
        output = Value(f"v{len(self.steps)}", SHAPE, np.dtype(float))
        self.steps.append(Step(output.name, op, list(inputs), attributes, [output]))
        return output

    def chain(self, value, length):
        for _ in range(length):
            value = self(ops.tanh, self(ops.add, value, 0.25))
        return value

    def graph(self, *outputs):
        return Graph([self.x], self.steps, list(outputs))


@pytest.fixture
def build():
    return Builder()


def assert_eager(graph, plan=None, seeds=range(4)):
    plan = plan or Plan(graph)
    inputs = [signed(seed, *SHAPE) for seed in seeds]
    results = [plan([x]) for x in inputs]
    for x, result in zip(inputs, results, strict=True):
        np.testing.assert_array_equal(result, graph.evaluate([x]))
    return plan


def test_a_chain_of_any_length_needs_two_buffers(build):
    plan = assert_eager(build.graph(build.chain(build.x, 20)))
    assert plan.size == 2 * BYTES


def test_a_planned_call_allocates_only_its_result(build):
    plan, x = Plan(build.graph(build.chain(build.x, 20))), signed(0, *SHAPE)
    peaks = []
    for _ in range(2):
        tracemalloc.start()
        plan([x])
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[0] > 2 * BYTES
    assert peaks[1] < 1.2 * BYTES


def test_a_view_keeps_its_buffer(build):
    flipped = Op(lambda x: converted(x).T, None)
    early = build(ops.transpose, build(ops.exp, build.x))
    middle = build(flipped, build.chain(build.x, 2))
    late = build.chain(build.x, 3)
    assert_eager(build.graph(build(ops.add, build(ops.add, early, middle), late)))


def test_results_share_no_memory(build):
    x, constant = signed(0, *SHAPE), signed(1, *SHAPE)
    y = build(ops.exp, build.x)
    plan = Plan(build.graph(build.x, build(ops.transpose, constant), y, y))
    arrays = [x, constant, *plan([x]), *plan([x]), *plan([x])]
    assert not any(np.shares_memory(a, b) for a, b in itertools.combinations(arrays, 2))


@pytest.mark.parametrize("first_kept", [0, 2])
def test_what_an_opaque_step_keeps_is_left_alone(build, first_kept):
    kept, calls = [], itertools.count()

    def hoard(x):
        if next(calls) >= first_kept:
            kept.append((x[1:], x[1:].copy()))
        return x * 2

    assert_eager(build.graph(build.chain(build(Op(hoard, None), build.chain(build.x, 2)), 2)))
    assert len(kept) == 8 - first_kept
    for view, copy in kept:
        np.testing.assert_array_equal(view, copy)


def test_a_step_may_allocate_differently_each_time(build):
    calls = itertools.count()

    def fickle(x):
        call = next(calls)
        for _ in range(call // 2 % 3):
            empty((call // 4 + 1, 96), x.dtype).fill(np.nan)
        return x if call // 3 % 2 else converted(x)

    y = build(Op(fickle, None), build.chain(build.x, 1))
    assert_eager(build.graph(build(ops.add, y, build.chain(y, 2))), seeds=range(24))


def test_a_plan_may_run_inside_another(build):
    other = Builder()
    inner = Plan(other.graph(other.chain(other.x, 2)))
    y = build(Op(lambda x: inner([x])[0], None), build.chain(build.x, 2))
    assert_eager(build.graph(build.chain(y, 2)))


def test_threads_run_at_once(build):
    barrier = threading.Barrier(3, timeout=60)

    def meet(x):
        barrier.wait()
        return x

    first = build.chain(build.x, 2)
    alone = Graph([build.x], build.steps[:], [first])
    plan = Plan(build.graph(build(Op(meet, None), first)))
    with ThreadPoolExecutor(3) as executor:
        list(executor.map(lambda n: assert_eager(alone, plan, range(n, n + 4)), (0, 4, 8)))


def test_an_error_names_the_node_and_spoils_nothing(build):
    y = build.chain(build.x, 1)
    graph = build.graph(y, build(ops.take, signed(0, 96), build(ops.abs, build.x), mode="raise"))
    plan = assert_eager(graph)
    with pytest.raises(IndexError, match="in the node v3"):
        plan([np.full(SHAPE, 100.0)])
    assert_eager(graph, plan)


def test_inputs_are_checked_and_may_have_any_layout(build):
    graph = build.graph(build.chain(build(ops.flatten, build.x), 2))
    plan, x = assert_eager(graph), signed(0, *SHAPE)
    np.testing.assert_array_equal(plan([x.T.astype(np.float32)]), graph.evaluate([x.T]))
    with pytest.raises(ValueError, match=r"x has shape \(95, 96\), expected \(96, 96\)"):
        plan([x[1:]])


def test_places_never_overlap_and_gaps_merge():
    random, space, held = np.random.default_rng(0), Space(), []
    for _ in range(2000):
        if held and random.random() < 0.5:
            space.give_back(*held.pop(random.integers(len(held))))
            continue
        size = int(random.integers(20))
        start = space.take(size)
        assert start + size <= space.size
        assert all(min(start + size, end) <= max(start, begin) for begin, end in held)
        held.append((start, start + size))
    for place in held:
        space.give_back(*place)
    assert space.take(space.size) == 0


def test_native_steps_are_one_call_into_c(build):
    y = build(ops.tanh, build(ops.sigmoid, build(ops.relu, build.x)))
    assert len(assert_eager(build.graph(y))._legs) == 1
    assert len(assert_eager(build.graph(build(ops.relu, build(ops.exp, y))))._legs) == 3


def test_a_result_of_another_shape_is_refused(build):
    graph = build.graph(build(Op(lambda x: x[0], None), build.x))
    with pytest.raises(ValueError, match="result of v0 depends on the data"):
        Plan(graph)([signed(0, *SHAPE)])


def test_a_rehearsal_checks_and_notes_calls_but_computes_nothing():
    x, y = signed(0, 3), np.zeros(3)
    with Rehearsal() as calls:
        backend.Tanh_updateOutput(x, y)
        with pytest.raises(ValueError, match="shape"):
            backend.Tanh_updateOutput(x, y[1:])
        with ThreadPoolExecutor(1) as other:
            assert other.submit(ops.tanh, x).result() == pytest.approx(np.tanh(x))
    assert (len(calls), y.any()) == (1, False)
    Tape(calls, ["note"], lambda _: None).run([])
    assert y == pytest.approx(np.tanh(x))
