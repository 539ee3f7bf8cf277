"""The criterions against their definitions, and their gradients against differences."""

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import thnn
from tests.routines.harness import evaluate, run
from tests.support import assert_close, assert_gradient, signed

shapes = st.lists(st.integers(1, 9), min_size=0, max_size=3).map(tuple)
reductions = st.sampled_from(["mean", "sum", "none"])
THREADED = (5, 7, 2503)

ELEMENTWISE = {
    "AbsCriterion": lambda x, y: abs(x - y),
    "MSECriterion": lambda x, y: (x - y) ** 2,
    "SmoothL1Criterion": lambda x, y: np.where(abs(x - y) < 1, (x - y) ** 2 / 2, abs(x - y) - 0.5),
    "DistKLDivCriterion": lambda x, y: np.where(y <= 0, 0, y * (np.log(abs(y)) - x)),
    "SoftMarginCriterion": lambda x, y: np.logaddexp(0, -x * y),
}


def on_grid(seed, *shape):
    """Return odd multiples of 1/64. Any two differ by an even one, and so miss an odd margin."""
    return np.asarray((2 * np.round(32 * signed(seed, *shape)) + 1) / 64)


def flags(reduction):
    return {"sizeAverage": reduction != "sum", "reduce": reduction != "none"}


def reduced(losses, reduction, divisor):
    if reduction == "none":
        return losses
    return np.reshape(losses.sum() / (divisor if reduction == "mean" else 1), 1)


def check_both_passes(module, definition, x, **others):
    """Check the loss and its gradient, and return the forward pass's other results."""
    kept = vars(run(f"{module}_updateOutput", input=x, **others))
    loss = kept.pop("output")
    assert_close(loss, definition(x))
    dy = signed(3, *loss.shape)
    dx = run(f"{module}_updateGradInput", input=x, gradOutput=dy, **others, **kept).gradInput
    assert_gradient(definition, x, dx, dy)
    return kept


@pytest.mark.parametrize("module", ELEMENTWISE)
@given(shape=shapes, reduction=reductions)
@example(shape=THREADED, reduction="sum")
def test_elementwise(module, shape, reduction):
    x, y = on_grid(1, *shape), on_grid(2, *shape) + 1 / 128

    def definition(x):
        return reduced(ELEMENTWISE[module](x, y), reduction, x.size)

    check_both_passes(module, definition, x, target=y.ravel(), **flags(reduction))


@pytest.mark.parametrize("module", ELEMENTWISE)
def test_nan_propagates(module):
    x, y = np.array([np.nan, 1]), np.array([1, np.nan])
    loss = run(f"{module}_updateOutput", input=x, target=y, **flags("none")).output
    assert np.isnan(loss).all()


@given(shape=shapes, reduction=reductions, weighted=st.booleans())
@example(shape=THREADED, reduction="sum", weighted=True)
def test_binary_cross_entropy(shape, reduction, weighted):
    x, y, w = (np.asarray(0.5 + 0.49 * np.tanh(signed(seed, *shape))) for seed in (1, 2, 4))

    def definition(x):
        losses = -(y * np.log(x + 1e-12) + (1 - y) * np.log(1 - x + 1e-12))
        return reduced(losses * (w if weighted else 1), reduction, x.size)

    weights = w if weighted else None
    check_both_passes("BCECriterion", definition, x, target=y, weights=weights, **flags(reduction))


def test_binary_cross_entropy_keeps_small_losses(isa):
    x, loss = np.float32([1e-3, 1e-5, 2e-8]), np.empty(3, np.float32)
    thnn.backend.BCECriterion_updateOutput(x, np.zeros_like(x), loss, False, None, False)
    np.testing.assert_allclose(loss, -np.log1p(1e-12 - x.astype(np.float64)), rtol=1e-4)


@pytest.mark.parametrize("value", [-1e-300, 1 + 1e-15, np.inf, np.nan])
def test_binary_cross_entropy_names_a_bad_probability(value, isa):
    x = np.full(200_001, 0.5)
    x[-2] = value
    with pytest.raises(ValueError, match=r"input holds .* at flat position 199999,"):
        evaluate("BCECriterion_updateOutput", input=x, target=x, **flags("none"))


@given(shape=shapes, reduction=st.sampled_from(["mean", "sum"]))
@example(shape=THREADED, reduction="sum")
def test_margin(shape, reduction):
    x, y = on_grid(1, *shape), np.asarray(np.sign(on_grid(2, *shape)))
    given = {"input": x, "target": y, "sizeAverage": reduction == "mean", "margin": 0.5}

    def definition(x):
        return reduced(np.maximum(0, 0.5 - x * y), reduction, x.size)

    assert_close(run("MarginCriterion_updateOutput", **given).output, definition(x))
    assert_gradient(definition, x, run("MarginCriterion_updateGradInput", **given).gradInput, 1)


@given(shape=shapes)
@example(shape=THREADED)
def test_l1_cost(shape):
    x = np.asarray(np.round(signed(1, *shape)))
    assert_close(run("L1Cost_updateOutput", input=x).output, [abs(x).sum()])
    assert_close(run("L1Cost_updateGradInput", input=x).gradInput, np.sign(x))


def labels(classes, *shape):
    return np.random.default_rng(5).integers(0, classes, shape)


@given(
    shape=st.tuples(*[st.integers(1, 9)] * 2) | st.tuples(*[st.integers(1, 5)] * 4),
    reduction=reductions,
    weighted=st.booleans(),
    ignored=st.sampled_from([-100, 0, 255]),
)
@example(shape=(9001, 10), reduction="mean", weighted=True, ignored=0)
@example(shape=(3, 5, 61, 67), reduction="none", weighted=False, ignored=255)
@example(shape=(1, 130, 19, 31), reduction="sum", weighted=True, ignored=-100)
def test_likelihood(shape, reduction, weighted, ignored):
    x, w = signed(1, *shape), 1 + abs(signed(2, shape[1]))
    target = labels(shape[1], shape[0], *shape[2:])
    target.flat[1::3] = ignored
    classes = np.where(target == ignored, 0, target)
    shares = (target != ignored) * (w[classes] if weighted else 1.0)

    def definition(x):
        picked = np.take_along_axis(x, classes[:, None], 1)[:, 0]
        return reduced(-shares * picked, reduction, shares.sum() or 1)

    module = "ClassNLLCriterion" if len(shape) == 2 else "SpatialClassNLLCriterion"
    others = {"target": target, "weights": w if weighted else None, "ignore_index": ignored}
    kept = check_both_passes(module, definition, x, **others, **flags(reduction))
    assert_close(kept["total_weight"], [shares.sum()])


def test_likelihood_names_a_bad_class(isa):
    target = labels(3, 100_001)
    target[-2] = 3
    given = {"input": signed(1, len(target), 3), "target": target, "ignore_index": -100}
    with pytest.raises(IndexError, match=r"target holds 3 at flat position 99999, .* 0 to 2"):
        evaluate("ClassNLLCriterion_updateOutput", **given, **flags("mean"))


@given(
    rows=st.integers(1, 5),
    classes=st.integers(1, 40),
    reduction=reductions,
    p=st.integers(1, 2),
    weighted=st.booleans(),
)
@example(rows=1501, classes=35, reduction="sum", p=2, weighted=True)
def test_multi_margin(rows, classes, reduction, p, weighted):
    x, w = on_grid(1, rows, classes), 1 + abs(signed(2, classes))
    target, margin = labels(classes, rows), 33 / 64

    def definition(x):
        terms = np.maximum(0, margin - x[range(rows), target, None] + x) ** p
        terms[range(rows), target] = 0
        return reduced(terms.mean(1) * (w[target] if weighted else 1), reduction, rows)

    others = {"target": target, "p": p, "weights": w if weighted else None, "margin": margin}
    check_both_passes("MultiMarginCriterion", definition, x, **others, **flags(reduction))


@given(rows=st.integers(1, 5), classes=st.integers(1, 40), reduction=reductions)
@example(rows=1001, classes=19, reduction="sum")
def test_multi_label_margin(rows, classes, reduction):
    x = on_grid(1, rows, classes) + np.arange(classes) / 4096  # so that no two differ by 1
    target = labels(classes + 1, rows, classes) - 1
    listed = np.logical_and.accumulate(target >= 0, axis=1)
    counts = ((target[..., None] == np.arange(classes)) & listed[..., None]).sum(1)

    def definition(x):
        terms = np.maximum(0, 1 - x[:, :, None] + x[:, None])
        losses = np.einsum("nki,nk,ni->n", terms, counts, counts == 0) / classes
        return reduced(losses, reduction, rows)

    module = "MultiLabelMarginCriterion"
    kept = check_both_passes(module, definition, x, target=target, **flags(reduction))
    np.testing.assert_array_equal(kept["isTarget"], counts > 0)


def test_nan_reaches_the_class_margins():
    x = np.array([[0, np.nan], [np.nan, 0], [0, 0]])
    given = {"input": x, **flags("none")}
    one = run("MultiMarginCriterion_updateOutput", target=labels(1, 3), p=1, margin=1, **given)
    many = run("MultiLabelMarginCriterion_updateOutput", target=np.int64([[0, -1]] * 3), **given)
    assert_close(one.output, [np.nan, np.nan, 0.5])
    assert_close(many.output, [np.nan, np.nan, 0.5])
