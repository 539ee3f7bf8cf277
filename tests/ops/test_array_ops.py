"""The ops that have a counterpart in NumPy, on shapes, strides and dtypes beyond the recorded."""

import pickle
import re
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis.extra import numpy as strategies

import thnn
from tests.support import ROOT
from thnn import ops
from thnn.autograd import grad, gradcheck, vjp


def sample(shape, dtype=np.float64, seed=0):
    """Signed values away from zero, in a read-only view with negative strides and gaps."""
    random = np.random.default_rng(seed)
    values = random.uniform(0.5, 2, (*shape, 2)) * random.choice([-1, 1], (*shape, 2))
    view = np.flip(values.astype(dtype))[..., 0]
    view.flags.writeable = False
    return view


def assert_agrees(op, reference, shapes, dtype=np.float64, **attributes):
    arrays = [sample(shape, dtype, seed) for seed, shape in enumerate(shapes)]
    result, expected = op(*arrays, **attributes), reference(*arrays)
    assert type(result) is np.ndarray
    assert all(result is not array for array in arrays)
    assert (result.shape, result.dtype) == (np.shape(expected), dtype)
    assert op._shape(shapes, attributes) == result.shape
    tolerance = 100 * np.finfo(dtype).eps
    np.testing.assert_allclose(result, expected, rtol=tolerance, atol=tolerance)
    assert gradcheck(partial(op, **attributes), *arrays)


@pytest.mark.parametrize("name", ["add", "subtract", "multiply", "divide", "less", "logical_xor"])
@given(strategies.mutually_broadcastable_shapes(num_shapes=2, min_side=0, max_dims=4))
def test_broadcasting(name, shapes):
    assert_agrees(getattr(ops, name), getattr(np, name), shapes.input_shapes)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@settings(max_examples=100)
@given(strategies.mutually_broadcastable_shapes(signature=np.matmul.signature, max_side=4))
def test_matmul(dtype, shapes):
    assert_agrees(ops.matmul, np.matmul, shapes.input_shapes, dtype)


@pytest.mark.parametrize(
    "shapes",
    [
        [(2, 1, 3, 4), (5, 4, 2)],
        [(3, 4), (2, 5, 4, 2)],
        [(4,), (2, 4, 3)],
        [(2, 3, 4), (4,)],
        [(3, 0), (0, 2)],
        [(0, 3), (3, 2)],
        [(0, 2, 3), (1, 3, 2)],
        [(2, 3, 0), (2, 0, 4)],
        [(0,), (0,)],
        [(130, 20), (20, 140)],
    ],
    ids=str,
)
def test_matmul_of_stacks_vectors_and_nothing(shapes, dtype):
    assert_agrees(ops.matmul, np.matmul, shapes, dtype)


CUBE = (2, 3, 4)
CALLS = [
    (ops.negative, {}, [CUBE], lambda x: -x),
    (ops.exp, {}, [()], np.exp),
    (ops.exp, {}, [CUBE], np.exp),
    (ops.power, {"exponent": 3}, [CUBE], lambda x: x * x * x),
    (ops.power, {"exponent": np.float64(-2)}, [()], lambda x: 1 / (x * x)),
    (ops.power, {"exponent": 0}, [CUBE], np.ones_like),
    (ops.copy, {}, [()], np.copy),
    (ops.sum, {}, [()], np.sum),
    (ops.sum, {"axis": ()}, [CUBE], np.copy),
    (ops.sum, {"axis": 0}, [(0, 3)], lambda x: np.zeros(3)),
    (ops.mean, {}, [CUBE], np.mean),
    (ops.mean, {"axis": (-1, 0)}, [CUBE], lambda x: x.mean((0, 2))),
    (ops.mean, {"axis": 1, "keepdims": True}, [CUBE], lambda x: x.mean(1, keepdims=True)),
    (ops.max, {}, [()], np.max),
    (ops.max, {"axis": -2}, [CUBE], lambda x: x.max(1)),
    (ops.min, {"keepdims": True}, [CUBE], lambda x: x.min(keepdims=True)),
    (ops.argmax, {"keepdims": True}, [CUBE], lambda x: x.argmax(keepdims=True)),
    (ops.reshape, {"shape": ()}, [(1, 1)], np.squeeze),
    (ops.reshape, {"shape": -1}, [CUBE], np.ravel),
    (ops.reshape, {"shape": (-1, 0)}, [CUBE], lambda x: x.reshape(8, 3)),
    (ops.reshape, {"shape": (-1, 1, 1, 2)}, [(6,)], lambda x: x.reshape(3, 1, 1, 2)),
    (ops.reshape, {"shape": (-3, -4, -1, 2)}, [CUBE], lambda x: x.reshape(6, 2, 2)),
    (ops.flatten, {}, [(0, 3, 2)], lambda x: x.reshape(0, 6)),
    (ops.squeeze, {}, [CUBE], np.copy),
    (ops.expand_dims, {"axis": (0, -1)}, [(3,)], lambda x: x[None, :, None]),
    (ops.transpose, {"axes": ()}, [CUBE], np.transpose),
    (ops.transpose, {"axes": (-1, 0, 1)}, [CUBE], lambda x: x.transpose(2, 0, 1)),
    (ops.transpose, {}, [()], np.copy),
    (ops.broadcast_axis, {"axis": -1, "size": 3}, [(2, 1)], lambda x: x.repeat(3, 1)),
    (ops.slice_axis, {"axis": 0, "begin": -3, "end": 3}, [(3,)], np.copy),
    (ops.slicez, {"shape": (), "offset": ()}, [()], np.copy),
    (ops.slicez, {"shape": (2,), "offset": (5,)}, [(3,)], lambda x: np.zeros(2)),
    (ops.slicez, {"shape": (6,), "offset": (-1,)}, [(3,)], lambda x: np.pad(x, (1, 2))),
    (ops.stack, {"axis": -1}, [(), ()], lambda *parts: np.stack(parts)),
    (ops.concatenate, {"dim": -2}, [(0, 2), (3, 2)], lambda *parts: np.concatenate(parts)),
    (ops.where, {}, [(2, 1, 1), (3, 1), (4,)], np.where),
]


@pytest.mark.parametrize(
    ("op", "attributes", "shapes", "reference"), CALLS, ids=[call[0].__name__ for call in CALLS]
)
def test_call(op, attributes, shapes, reference, dtype):
    assert_agrees(op, reference, shapes, dtype, **attributes)


def test_logarithms_and_roots(dtype):
    x = np.array([0.25, 1, 4], dtype)
    np.testing.assert_allclose(ops.log(x), np.log(4) * np.array([-1, 0, 1]), rtol=1e-6)
    assert ops.power(x, exponent=0.5).tolist() == [0.5, 1, 2]
    assert gradcheck(lambda x: ops.log(x) + x**0.5, x)


@settings(max_examples=100)
@given(strategies.basic_indices(CUBE, allow_newaxis=True) | strategies.integer_array_indices(CUBE))
def test_index(key):
    assert_agrees(ops.index, lambda x: x[key], [CUBE], key=key)


@pytest.mark.parametrize(
    "key",
    [[1, 1, -2], np.s_[[0, 0], :, [3, 3]], np.s_[..., [[0], [0]]], sample(CUBE) > 0, [], True],
)
def test_advanced_index(key):
    assert_agrees(ops.index, lambda x: x[key], [CUBE], key=key)


@pytest.mark.parametrize("axis", [0, 1, -1])
@pytest.mark.parametrize("indices", [1, [], [[1, -1, 1], [7, 0, 0]]], ids=str)
@pytest.mark.parametrize("mode", ["clip", "wrap"])
def test_take(axis, indices, mode):
    x, whole = sample(CUBE), np.array(indices, int)
    take = partial(ops.take, indices=indices, axis=axis, mode=mode)
    np.testing.assert_array_equal(take(x), np.take(x, whole, axis, mode=mode), strict=True)
    assert gradcheck(take, x)


def test_indices_beyond_any_integer():
    x = np.arange(300.0)
    assert ops.take(x, [np.inf, -np.inf, 1e30, -0.9]).tolist() == [299, 0, 299, 0]
    assert ops.take(x, np.array([2**63], np.uint64)).tolist() == [299]
    assert ops.take(x, np.array([-1], np.int8), mode="wrap").tolist() == [299]
    assert ops.take(x, [-0.9], mode="raise").tolist() == [0]
    for index, mode in [(np.nan, "clip"), (np.inf, "wrap"), (-1, "raise"), (300, "raise")]:
        with pytest.raises(IndexError, match=f"take: index {index} is out of range"):
            ops.take(x, index, mode=mode)


def test_split_into_more_parts_than_elements():
    split = partial(ops.split, sections=4, axis=-1)
    assert [part.tolist() for part in split([1.0, 2.0])] == [[1], [2], [], []]
    assert gradcheck(split, sample((3, 2)))
    assert gradcheck(lambda x: ops.split(x, sections=3, squeeze_axis=True)[1], sample((3,)))


def test_the_first_of_a_tie_is_counted_in_row_major_order():
    x = np.asfortranarray([[0.0, 1], [1, 0]])
    assert grad(ops.max)(x).tolist() == [[0, 1], [0, 0]]
    assert ops.argmax(x) == 1


def test_where_keeps_nan_out_of_the_other_branch():
    y, pullback = vjp(lambda x: ops.where([1, 0], x, 5), np.array([1, np.nan]))
    assert y.tolist() == [1, 5]
    assert pullback(np.array([2, np.inf]))[0].tolist() == [2, 0]


@pytest.mark.parametrize("other", [2, 0.1, True, np.float64(2), np.arange(1, 4), np.ones(3, bool)])
@pytest.mark.parametrize("op", [ops.add, ops.divide, ops.less, partial(ops.where, [1, 0, 1])])
def test_numbers_and_integers_do_not_widen_float32(op, other):
    x = sample((3,), np.float32)
    assert op(x, other).dtype == op(other, x).dtype == np.float32


def test_other_dtypes():
    counts, single, double = np.arange(3, dtype=np.int32), np.ones(3, np.float32), np.ones(3)
    assert ops.add(counts, 1).dtype == ops.sum(counts).dtype == ops.floor(counts).dtype == np.int32
    assert ops.multiply(counts, 0.5).tolist() == ops.divide(counts, 2).tolist() == [0, 0.5, 1]
    np.testing.assert_array_equal(ops.less(counts, 1.5), np.int32([1, 1, 0]), strict=True)
    assert ops.sum(counts > 0) == 2
    assert ops.mean(np.full(70_000, 2, np.float16)) == 2
    assert ops.add(ops.sum(single), 0.1).dtype == np.float32
    assert (ops.exp(0), ops.add(1, 2.5), ops.astype(3, dtype="float32")) == (1, 3.5, 3)
    y, pullback = vjp(ops.matmul, single, double)
    assert [value.dtype for value in (y, *pullback(1))] == [np.float64, np.float32, np.float64]


@pytest.mark.parametrize(
    "f",
    [ops.log, ops.log2, ops.exp, ops.sum, ops.mean, ops.max, lambda x: ops.divide(x, x)],
)
def test_nan_passes_without_a_warning(f, dtype):
    y, pullback = vjp(f, np.array([0, -1, 1e30, np.inf, -np.inf, np.nan], dtype))
    assert np.isnan(y.ravel()[-1])
    assert not np.isfinite(pullback(np.full_like(y, np.inf))[0][-1])


def test_the_mean_of_nothing_is_nan():
    assert np.isnan(ops.mean(np.empty((0, 2)), axis=0)).tolist() == [True, True]


def test_views_and_copies():
    x = np.ones((2, 1, 3))
    views = [
        *(op(x) for op in (ops.block_grad, ops.flatten, ops.squeeze, ops.transpose)),
        ops.reshape(x, shape=(-2,)),
        ops.expand_dims(x, axis=0),
        ops.slice_axis(x, axis=0, begin=0, end=None),
        ops.index(x, key=...),
        *ops.split(x, sections=1),
    ]
    copies = [
        ops.copy(x),
        ops.astype(x, dtype=x.dtype),
        ops.broadcast_axis(x, axis=1, size=1),
        ops.concatenate(x, dim=0),
        ops.slicez(x, shape=x.shape, offset=(0, 0, 0)),
    ]
    assert all(y is not x and np.shares_memory(x, y) for y in views)
    assert not any(np.shares_memory(x, y) for y in copies)


def test_copyto_writes_into_arrays_and_tensors():
    tensor = thnn.Tensor(np.zeros((2, 2), np.float32))
    assert ops.copyto(tensor, [1, 2]) is tensor
    assert np.asarray(tensor).tolist() == [[1, 2], [1, 2]]


def test_every_op_has_its_name_and_a_description_and_pickles():
    for name in ops.__all__:
        op = getattr(ops, name)
        assert op.__name__ == name
        assert op.__doc__
        assert pickle.loads(pickle.dumps(op)) is op


MISFITS = [
    (ops.add, [(2,), (3,)], {}, "do not broadcast"),
    (ops.matmul, [(), (3,)], {}, "at least one dimension"),
    (ops.matmul, [(2, 3), (2, 3)], {}, "inner lengths 3 and 2"),
    (ops.matmul, [(2, 1, 1), (3, 1, 1)], {}, "do not broadcast"),
    (ops.power, [(2,)], {"exponent": [1, 2]}, "constant number"),
    (ops.astype, [(2,)], {"dtype": "complex64"}, "expected one of"),
    (ops.astype, [(2,)], {"dtype": "real"}, "expected one of"),
    (ops.reshape, [CUBE], {"shape": (-1, -1)}, "more than once"),
    (ops.reshape, [CUBE], {"shape": (5, -1)}, "cannot arrange 24"),
    (ops.reshape, [CUBE], {"shape": (-3, -3)}, "more axes"),
    (ops.reshape, [CUBE], {"shape": (-4, 2)}, "two lengths"),
    (ops.reshape, [CUBE], {"shape": (-4, -2, -1, -2)}, "cannot arrange 2"),
    (ops.reshape, [CUBE], {"shape": (-5,)}, "has -5"),
    (ops.reshape, [CUBE], {"shape": (24.0,)}, "expected an integer"),
    (ops.reshape, [(0, 3)], {"shape": (0, -1)}, "cannot arrange 0"),
    (ops.flatten, [()], {}, "batch axis"),
    (ops.expand_dims, [(2,)], {"axis": 2}, "out of range"),
    (ops.transpose, [CUBE], {"axes": (0, 1)}, "all of 3"),
    (ops.transpose, [CUBE], {"axes": (0, 1, -3)}, "twice"),
    (ops.broadcast_axis, [(1, 1)], {"axis": (0, 1), "size": 2}, "for each"),
    (ops.broadcast_axis, [(1,)], {"axis": 0, "size": -1}, "for each"),
    (ops.slice_axis, [(3,)], {"axis": 0, "begin": 1, "end": 1}, "empty"),
    (ops.slice_axis, [(3,)], {"axis": 0, "begin": -4, "end": None}, "out of range"),
    (ops.slicez, [(3,)], {"shape": (2,), "offset": (0, 0)}, "1 in each"),
    (ops.slicez, [(3,)], {"shape": (-1,), "offset": (0,)}, "negative"),
    (ops.stack, [], {}, "one or more"),
    (ops.stack, [(2,), (3,)], {}, "equal"),
    (ops.concatenate, [], {"dim": 0}, "one or more"),
    (ops.concatenate, [(2, 3), (2,)], {"dim": 1}, "only on axis 1"),
    (ops.split, [(4,)], {"sections": 0}, "at least 1"),
    (ops.split, [(4,)], {"sections": 2, "squeeze_axis": True}, "length 1"),
    (ops.sum, [CUBE], {"axis": 3}, "out of range"),
    (ops.max, [(0, 2)], {}, "at least one element"),
    (ops.argmax, [(2, 0)], {"axis": 1}, "at least one element"),
    (ops.take, [(0,), (1,)], {}, "length 0"),
    (ops.pick, [(2, 3), (3,)], {}, r"expected \(2,\) or \(2, 1\)"),
    (ops.pick, [(2, 3), (2,)], {"mode": "raise"}, "expected one of"),
    (ops.where, [(3,), (2, 3), (2, 3)], {}, "do not broadcast"),
]


@pytest.mark.parametrize(("op", "shapes", "attributes", "cause"), MISFITS)
def test_misfits_are_refused_by_the_shape_rule(op, shapes, attributes, cause):
    with pytest.raises(ValueError, match=f"^{op.__name__}: .*{cause}"):
        op._shape(shapes, attributes)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: ops.add(x), TypeError, "add: missing .* 'b'"),
        (lambda x: ops.add(x, None), TypeError, "add: argument 1 is None"),
        (lambda x: ops.add(x, "1"), TypeError, "add: got str"),
        (lambda x: ops.exp(x * 1j), TypeError, "exp: .* real numbers"),
        (lambda x: ops.sum(x, 0), TypeError, "sum: too many positional"),
        (lambda x: ops.sum(x, dim=0), TypeError, "sum: .* 'dim'"),
        (lambda x: ops.concatenate(x, x), TypeError, "concatenate: missing .* 'dim'"),
        (lambda x: ops.matmul([1], [1]), TypeError, "matmul: got int64"),
        (lambda x: ops.index(x, key=3), IndexError, "out of bounds"),
        (lambda x: ops.argmax(np.arange(9) == 5), ValueError, "position 5"),
        (lambda x: ops.copyto([0, 0, 0], x), TypeError, "copyto: dst is a list"),
        (lambda x: ops.copyto(x, [1, 2]), ValueError, "copyto: .*broadcast"),
        (lambda x: vjp(ops.copyto, x, x), TypeError, "copyto: .*traced"),
    ],
)
def test_bad_calls(call, error, message):
    x = np.ones(3)
    with pytest.raises(error, match=message):
        call(x)
    assert x.tolist() == [1, 1, 1]


def test_the_manual_lists_every_op():
    table = (ROOT / "docs" / "autograd.md").read_text("utf-8").partition("## The ops")[2]
    first_column = "".join(re.findall(r"^\|[^|]*", table, re.M))
    assert sorted(re.findall(r"`(\w+)", first_column)) == sorted(ops.__all__)
