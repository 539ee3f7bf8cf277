"""Each op gives in ONNX Runtime what it gives in thnn."""

import copy
import itertools

import numpy as np
import pytest

from tests.onnx.runtime import Exported, Recorder
from tests.ops import test_recorded as recorded
from tests.support import signed
from thnn import ops
from thnn.onnx._export._batch import with_any_batch
from thnn.onnx._export._proto import serialize
from thnn.onnx._export._registry import TRANSLATIONS
from thnn.onnx._export._translate import translate


def graph_of(function, arrays):
    record = Recorder()
    function(record, *map(record.input, arrays))
    return record.graph


def check(function, *arrays):
    """Export `function(record, *values)` and compare, at other batch sizes too if it takes them."""
    names = [f"x{i}" for i in range(len(arrays))]
    net = with_any_batch(lambda arrays: graph_of(function, arrays), names, arrays)
    exported = Exported(serialize(net))
    for batch in [arrays, *exported.other_batches(arrays)]:
        exported.assert_gives(batch, graph_of(function, batch).evaluate(copy.deepcopy(batch)))
    return exported


def check_op(op, x, *constants, **settings):
    return check(lambda record, x: record(op, x, *constants, **settings), x)


def is_dynamic(exported):
    return exported.inputs["x0"][0] == "batch"


def grid(**choices):
    products = itertools.product(*choices.values())
    return [dict(zip(choices, values, strict=True)) for values in products]


def check_all(op, x, *constants, settings):
    """Check each of the settings that the op takes, which must be most of them."""
    taken = 0
    for each in settings:
        try:
            op(x, *constants, **each)
        except ValueError:
            continue
        try:
            assert is_dynamic(check_op(op, x, *constants, **each))
        except Exception as error:
            error.add_note(str(each))
            raise
        taken += 1
    assert taken >= len(settings) / 2


def test_every_op_has_a_translation():
    assert {op.__name__ for op in TRANSLATIONS} == {*ops.__all__, "norm", "recurrence"} - {"copyto"}


@recorded.cases(lambda case: recorded.is_repeatable(case) and case["op"] != "copyto")
def test_recorded_cases(case):
    operands = recorded.inputs_of(case, np.float32)
    op, settings = getattr(ops, case["op"]), recorded.attributes_of(case)
    places = [i for i, x in enumerate(operands) if isinstance(x, np.ndarray)]
    for variable in dict.fromkeys([tuple(places), tuple(places[:1])]):

        def function(record, *values, variable=variable):
            given = dict(enumerate(copy.deepcopy(operands)))
            record(op, *(given | dict(zip(variable, values, strict=True))).values(), **settings)

        check(function, *(operands[i] for i in variable))


@pytest.mark.parametrize(
    ("op", "settings"),
    [
        (ops.exp, {}),
        (ops.log, {}),
        (ops.tanh, {}),
        (ops.negative, {}),
        (ops.log_sigmoid, {}),
        (ops.power, {"exponent": 3}),
        (ops.power, {"exponent": -0.5}),
        (ops.threshold, {"threshold": 0.5, "value": 7}),
        (ops.softplus, {"beta": 3}),
        (ops.softplus, {"beta": 0.5, "threshold": 0.2}),
        (ops.soft_shrink, {"lambda_": 0.5}),
        (ops.hard_shrink, {"lambda_": 0.5}),
        (ops.hard_tanh, {"min_value": -0.25, "max_value": np.inf}),
        (ops.elu, {"alpha": 0.3, "scale": 2}),
        (ops.rrelu, {"lower": 0.1, "upper": 0.7}),
        (ops.dropout, {"p": 0, "training": True}),
        (ops.gated_linear, {"axis": -2}),
        (ops.mean, {"axis": (0, 2)}),
        (ops.mean, {"axis": ()}),
    ],
)
def test_functions_of_one_array(op, settings):
    x = signed(0, 2, 4, 3)
    x[0, 0] = 0.5, -0.5, 0
    assert is_dynamic(check_op(op, x, **settings))
    check_op(op, 20 * x, **settings)


def test_threshold_keeps_nan():
    check_op(ops.threshold, np.array([np.nan, 0, 2]), threshold=1, value=3)


@pytest.mark.parametrize("shape", [(3,), (2, 3), (2, 3, 4, 3)])
@pytest.mark.parametrize("slopes", [(), (1,), (3,)])
def test_prelu(shape, slopes):
    check_op(ops.prelu, signed(0, *shape), signed(1, *slopes))


@pytest.mark.parametrize(
    ("a", "b"), [((3,), (3,)), ((2, 3), (3,)), ((3,), (2, 3, 4)), ((2, 1, 4, 3), (5, 3, 2))]
)
def test_matmul(a, b):
    check(lambda record, a, b: record(ops.matmul, a, b), signed(0, *a), signed(1, *b))


def test_losses_of_a_batch():
    x, labels = signed(0, 3, 4), np.array([3, 0, 1])
    assert is_dynamic(check(lambda record, *xs: record(ops.mse_loss, *xs), x, signed(1, 3, 4)))
    assert is_dynamic(check(lambda record, *xs: record(ops.nll_loss, *xs), x, labels))
    check_op(ops.nll_loss, x[0], np.array(2.0))


@pytest.mark.parametrize(
    "key",
    [
        np.s_[-1],
        np.s_[1:],
        np.s_[:7],
        np.s_[-4:],
        np.s_[::-1],
        np.s_[::8, 0],
        np.s_[:, ::-2, 1],
        np.s_[..., None, -2],
        np.s_[None, :, 3:0:-1],
        np.s_[:, 2:2],
        np.s_[:, [2, -1, 2]],
        np.s_[..., [[0, 1], [4, 2]]],
        np.s_[0, :, [1, 2]],
        np.s_[:, [0, 1], [3, 2]],
        np.s_[:, np.array([True, False, True, True])],
    ],
    ids=str,
)
def test_index(key):
    check_op(ops.index, signed(0, 3, 4, 5), key=key)


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int32, np.int64])
def test_integers_wrap_around_as_their_dtype_does(dtype):
    x = np.array([[100, 3, 0], [17, 120, 64]], dtype)
    for op in ops.square, ops.negative, ops.abs, ops.relu, ops.sum, ops.max, ops.argmax, ops.mean:
        check_op(op, x)
    for op in ops.add, ops.divide, ops.greater:
        check_op(op, x, 100)
        check_op(op, x, 3.5)


@pytest.mark.parametrize("sizes", [(9,), (7, 8), (5, 6, 7)])
@pytest.mark.parametrize("op", [ops.convolution, ops.transposed_convolution])
def test_convolutions(op, sizes):
    rank = len(sizes)
    weight = signed(1, 4, 2, *(2, 3, 1)[:rank])
    settings = grid(stride=[1, (2, 3, 2)[:rank]], pad=[0, (3, 1, 2)[:rank]], dilate=[1, 2])
    if op is ops.transposed_convolution:
        settings += [each | {"adj": 1} for each in settings if each["stride"] != 1]
    for groups in 1, 2:
        channels = (2 * groups, 4) if op is ops.convolution else (4, 2 * groups)
        x, bias = signed(0, 2, channels[0], *sizes), signed(2, channels[1])
        check_all(op, x, weight, bias, settings=[s | {"num_group": groups} for s in settings])


@pytest.mark.parametrize("sizes", [(8,), (7, 8), (5, 6, 8)])
@pytest.mark.parametrize(
    "kind",
    [
        {"pool_type": "max"},
        {"pool_type": "sum"},
        {"pool_type": "avg", "count_include_pad": True},
        {"pool_type": "avg", "count_include_pad": False},
        {"pool_type": "lp", "p_value": 2},
    ],
    ids=str,
)
def test_pooling(kind, sizes):
    settings = grid(kernel=[2, 3], stride=[2, 3], pad=[0, 1], pooling_convention=["valid", "full"])
    settings += [{"kernel": 3, "pad": 2}, {"global_pool": True}]
    check_all(ops.pooling, signed(0, 2, 3, *sizes) - 1, settings=[s | kind for s in settings])


@pytest.mark.parametrize("pool_type", ["max", "avg"])
@pytest.mark.parametrize("width", [1, 3])
@pytest.mark.parametrize("pad", [0, 1])
def test_pooling_sees_the_zeros_of_earlier_padding(pool_type, width, pad):
    def function(record, x):
        padded = record(ops.pad, x, widths=[(width, width)] * 2)
        settings = {"kernel": 3, "pad": pad, "count_include_pad": False}
        record(ops.pooling, padded, pool_type=pool_type, **settings)

    check(function, signed(0, 2, 3, 5, 6) - 5)


@pytest.mark.parametrize("sizes", [(8,), (7, 10), (6, 7, 8)])
def test_pooling_with_indices(sizes):
    x = np.round(signed(0, 2, 3, *sizes)) - 3  # with ties
    settings = grid(kernel=[2, 3], stride=[2, 4], pad=[0, 1], dilate=[1, 3], ceil_mode=[0, 1])
    check_all(ops.max_pool_with_indices, x, settings=settings)


@pytest.mark.parametrize("sizes", [(8,), (7, 10), (6, 7, 8)])
@pytest.mark.parametrize("kernel", [2, 3])
def test_unpooling(sizes, kernel):
    def function(record, x):
        y, indices = record(ops.max_pool_with_indices, x, kernel=kernel, stride=2, ceil_mode=True)
        record(ops.max_unpool, record(ops.add, y, signed(1, *y.shape[1:])), indices, size=sizes)

    assert is_dynamic(check(function, signed(0, 2, 3, *sizes)))


@pytest.mark.parametrize("sizes", [(6,), (6, 12), (4, 1, 6)])
def test_resizing(sizes):
    x, targets = signed(0, 2, 3, *sizes), [1, 2, 5, 17, sizes, (3, 1, 6)[: len(sizes)]]
    check_all(ops.adaptive_pooling, x, settings=grid(size=targets, pool_type=["max", "avg"]))
    check_all(ops.upsample_linear, x, settings=grid(size=targets))
    check_all(ops.upsample_nearest, x, settings=grid(scale=[1, 2, 3, 7]))


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "symmetric", "wrap"])
def test_padding(mode):
    widths = [[], [(4, 0)], [(1, 2), (3, 1)], [(-1, 3), (4, -5)], [(1, -1), (-2, -1), (-6, 4)]]
    check_all(ops.pad, signed(0, 2, 3, 4, 5), settings=grid(widths=widths, mode=[mode], value=[2]))
    check_op(ops.pad, signed(0, 3, 4), widths=[(2, -1), (0, 0)], mode=mode)


@pytest.mark.parametrize("sizes", [(), (4,), (3, 4), (2, 3, 4)])
def test_lrn(sizes):
    settings = grid(size=[1, 2, 3, 4, 9], alpha=[0, 0.8], beta=[0.6], k=[2])
    check_all(ops.lrn, signed(0, 2, 5, *sizes), settings=settings)


@pytest.mark.parametrize("sizes", [(4,), (3, 4), (2, 3, 4)])
def test_instance_norm(sizes):
    x = signed(0, 2, 3, *sizes)
    assert is_dynamic(check_op(ops.instance_norm, x, eps=0.1))
    check_op(ops.instance_norm, x, signed(1, 3), signed(2, 3))


@pytest.mark.parametrize("op", [ops.dropout, ops.rrelu])
def test_random_ops_are_refused(op):
    graph = graph_of(lambda record, x: record(op, x, training=True), [signed(0, 3)])
    with pytest.raises(ValueError, match=f"cannot export {op.__name__}: with training=True"):
        translate(graph, ["x"])
