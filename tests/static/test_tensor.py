"""The shape-typed tensor, when the program runs."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Literal, NewType, TypeVar, TypeVarTuple

import numpy as np
import pytest

import thnn
from tests.support import signed
from thnn import autograd, backend, ops, static
from thnn.static import Tensor

Batch = NewType("Batch", int)
N = TypeVar("N")
Rest = TypeVarTuple("Rest")


@pytest.mark.parametrize(
    "kind",
    [
        Tensor[2, 3],
        Tensor[Literal[2], Literal[3]],
        Tensor[Batch, 3],
        Tensor["rows", N],
        Tensor[int, Any],
        Tensor[2, *Rest, 3],
        Tensor[*tuple[Any, ...], 3],
        Tensor[N, Literal[3]][Literal[2]],
    ],
)
def test_a_fitting_array_is_shared(kind):
    array = signed(0, 3, 2).T
    tensor = kind(array)
    assert (tensor.shape, tensor.ndim, tensor.size, len(tensor)) == ((2, 3), 2, 6, 2)
    assert isinstance(-tensor, kind)
    assert not isinstance(tensor[:, 0], kind)
    for view in np.asarray, memoryview, np.from_dlpack, Tensor.dynamic:
        assert np.shares_memory(view(tensor), array)


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: Tensor[2, 4](np.ones((2, 3))), ValueError, "axis 1 is 3, expected 4"),
        (lambda: Tensor[6](np.ones((2, 3))), ValueError, "2 axes, expected 1"),
        (lambda: Tensor[N, N](np.ones((2, 3))), ValueError, "axis 1 is 3, expected N = 2"),
        (lambda: Tensor[2, *Rest, 2](np.ones(2)), ValueError, "at least 2"),
        (lambda: Tensor[1]([1.0]), TypeError, "list"),
        (lambda: Tensor[0](None), TypeError, "None"),
        (lambda: Tensor[2.0], TypeError, "2.0"),
        (lambda: Tensor[-1], ValueError, "negative"),
        (lambda: Tensor[..., ...], TypeError, "more than one run"),
        (lambda: Tensor[Batch].zeros(), ValueError, "Batch is not known"),
        (lambda: Tensor[2].zeros(Batch=2), TypeError, "no dimension named Batch"),
        (lambda: Tensor[2, 3].ones() + Tensor[3].ones(), ValueError, r"\(2, 3\) and \(3,\)"),
        (lambda: np.ones((2, 3)) * Tensor[()].ones(), ValueError, "expected them equal"),
    ],
)
def test_misfits_are_refused(make, error, message):
    with pytest.raises(error, match=message):
        make()


def test_constants_and_arithmetic(dtype):
    kind = Tensor[Batch, 2]
    zero, one = kind.zeros(dtype, Batch=3), kind.ones(dtype, Batch=3)
    four = kind.constant(4, dtype, Batch=3)
    result = abs(1 - four) * (8 / four + one) ** 2 / four - zero
    np.testing.assert_array_equal(result, np.full((3, 2), 6.75, dtype), strict=True)
    assert float((one @ Tensor[2, 5].ones(dtype))[2, 4]) == 2


def test_nothing_changes_its_shape():
    source = thnn.Tensor().resize_(2, 3).fill_(1)
    tensor = Tensor[2, 3](source)
    source.resize_(100)
    tensor.dynamic().resize_(7).zero_()
    with pytest.raises(ValueError, match="output"):
        backend.Tanh_updateOutput(np.ones(4), tensor)
    assert np.asarray(tensor).tolist() == [[1, 1, 1]] * 2


def test_routines_read_and_write_it():
    images, pooled = np.arange(4.0)[::-1].reshape(1, 2, 2), Tensor[1, 1, 1].zeros()
    images.flags.writeable = False
    indices = Tensor[1, 1, 1].ones(np.int64)
    settings = 2, 2, 2, 2, 0, 0, False
    backend.SpatialMaxPooling_updateOutput(Tensor[1, 2, 2](images), pooled, indices, *settings)
    assert (float(pooled), float(indices)) == (3, 0)


def test_pickle_and_repr():
    twin = pickle.loads(pickle.dumps(Tensor[Batch].ones(Batch=2)))
    assert repr(twin) == "Tensor[2](array([1., 1.]))"


def test_ops_and_gradients_keep_the_kind():
    x, scale = Tensor[4](np.arange(4.0)), np.full(4, 3.0)
    assert all(isinstance(half, Tensor[2]) for half in ops.split(x, sections=2))
    value, (dx, dscale) = autograd.value_and_grad(
        lambda x, scale: static.sum(ops.multiply(scale, Tensor[N](x))), (0, 1)
    )(x, scale)
    assert (float(value), type(dx), type(dscale)) == (18, Tensor[4], np.ndarray)
    assert (np.asarray(dx).tolist(), dscale.tolist()) == ([3, 3, 3, 3], [0, 1, 2, 3])


@static.checked
def apply(f, x: Tensor[Batch, 2], y: Tensor[Batch] | None = None) -> "Tensor[Batch]":
    return f(x)


@pytest.mark.parametrize("size", [0, 1, 5])
def test_each_call_binds_the_names_anew(size):
    x = Tensor[size, 2].ones()
    assert apply(lambda x: Tensor[Batch].zeros(), x, x[:, 0]).shape == (size,)


def test_a_call_holds_arguments_body_and_result_to_one_size():
    x, other = Tensor[3, 2].ones(), Tensor[4].ones()
    with pytest.raises(ValueError, match=r"apply: y .* is 4, expected Batch = 3"):
        apply(None, x, y=other)
    with pytest.raises(ValueError, match=r"apply: the result .* is 4, expected Batch = 3"):
        apply(lambda x: other, x)
    with pytest.raises(ValueError, match=r"data .* is 4, expected Batch = 3"):
        apply(lambda x: Tensor[Batch](other), x)
    with pytest.raises(TypeError, match="apply: x is ndarray"):
        apply(None, np.ones((3, 2)))
    assert Tensor[Batch](other).shape == (4,)


def test_every_kind_of_parameter_is_checked():
    @static.checked
    def count(first: Tensor[Batch], /, *rest: Tensor[Batch], **named: Tensor[Batch]):
        return 1 + len(rest) + len(named)

    x, other = Tensor[3].ones(), Tensor[4].ones()
    assert (count(x), count(x, x, x), count(x, a=x, b=x)) == (1, 3, 3)
    with pytest.raises(ValueError, match=r"count: rest .* is 4"):
        count(x, x, other)
    with pytest.raises(ValueError, match=r"count: named .* is 4"):
        count(x, a=x, b=other)
    with pytest.raises(TypeError, match="missing a required argument"):
        count()


def test_bindings_do_not_reach_other_calls_or_threads():
    def body(x):
        with ThreadPoolExecutor(1) as pool:
            assert pool.submit(Tensor[Batch], np.ones(7)).result().shape == (7,)
        assert apply(lambda x: x[:, 0], Tensor[9, 2].ones()).shape == (9,)
        return Tensor[Batch].zeros()

    assert apply(body, Tensor[3, 2].ones()).shape == (3,)
