"""What the cases recorded from Torch7 leave out."""

import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal, assert_equal

import thnn
from thnn import nn

rng = np.random.default_rng(0)
X, Y = rng.uniform(0.1, 0.9, (2, 4, 3))
W, LABELS, SIGNS = np.array([0.5, 1, 2]), np.array([2, 0, 1, 2]), np.array([1, -1, -1, 1])
IMAGES = rng.normal(size=(2, 3, 2, 2))

CASES = [
    (nn.AbsCriterion(), X, Y),
    (nn.MSECriterion(False), X, Y.ravel()),
    (nn.SmoothL1Criterion(), 4 * X, Y),
    (nn.WeightedMSECriterion(W), X, Y),
    (nn.SpatialAutoCropMSECriterion(), IMAGES, rng.normal(size=(2, 3, 5, 4))),
    (nn.BCECriterion(W), X, Y),
    (nn.MultiLabelSoftMarginCriterion(W), X - 0.5, Y),
    (nn.DistKLDivCriterion(), X, Y),
    (nn.MarginCriterion(0.5), X, np.sign(Y - 0.5)),
    (nn.SoftMarginCriterion(), X, np.sign(Y - 0.5)),
    (nn.L1Cost(), X - 0.5, None),
    (nn.ClassNLLCriterion(W), X, LABELS),
    (nn.SpatialClassNLLCriterion(W), IMAGES, rng.integers(3, size=(2, 2, 2))),
    (nn.CrossEntropyCriterion(W), X[:, :, None], LABELS[:, None]),
    (nn.MultiMarginCriterion(2, W, 0.3), X, LABELS),
    (nn.MultiLabelMarginCriterion(), X, np.tile([2, -1, 0], (4, 1))),
    (nn.ClassSimplexCriterion(3), X, LABELS),
    (nn.HingeEmbeddingCriterion(0.5), X[:, :1], SIGNS),
    (nn.L1HingeEmbeddingCriterion(9), [X, Y], -1),
    (nn.CosineEmbeddingCriterion(), [X - 0.5, Y - 0.5], SIGNS),
    (nn.MarginRankingCriterion(0.1), [X[:, 0], Y[:, :1]], SIGNS),
    (nn.DistanceRatioCriterion(), [X, Y], None),
    (nn.MultiCriterion().add(nn.MSECriterion(), 0.3).add(nn.L1Cost()), X, Y),
    (nn.MultiCriterion().add(nn.CosineEmbeddingCriterion(), 2), [X, Y], SIGNS),
    (
        nn.ParallelCriterion().add(nn.ClassNLLCriterion(), 2).add(nn.MSECriterion()),
        [X, X + 1, X + 2],
        [LABELS, Y],
    ),
    (nn.ModuleCriterion(nn.MSECriterion(), nn.Tanh(), nn.Sigmoid()), X, Y),
]


@pytest.fixture(params=CASES, ids=lambda case: type(case[0]).__name__)
def case(request):
    return copy.deepcopy(request.param)


def parts(value):
    return value if isinstance(value, list) else [value]


def mapped(change, value):
    if isinstance(value, list):
        return [mapped(change, item) for item in value]
    return change(value) if isinstance(value, np.ndarray) and value.dtype.kind == "f" else value


def test_gradient_is_the_slope_of_the_loss(case):
    criterion, input, target = case
    _, gradient = criterion(input, target)
    for x, found in zip(parts(input), parts(gradient), strict=True):
        slopes = np.empty(x.shape)
        for index, centre in np.ndenumerate(x.copy()):
            x[index] = centre + 1e-6
            above = criterion.forward(input, target)
            x[index] = centre - 1e-6
            slopes[index] = (above - criterion.forward(input, target)) / 2e-6
            x[index] = centre
        assert found.shape == x.shape
        assert_allclose(found, slopes, atol=1e-8)


def test_float32(case):
    criterion, *operands = case
    loss, gradient = criterion(*operands)
    loss32, gradient32 = criterion.float()(*mapped(lambda a: a.astype(np.float32), operands))
    assert type(loss32) is float
    assert loss32 == pytest.approx(loss, rel=1e-5)
    for found, expected in zip(parts(gradient32), parts(gradient), strict=True):
        assert found.dtype == np.float32
        assert_allclose(found, expected, atol=1e-5)


def test_operands_and_results_are_left_alone(case):
    criterion, input, target = case
    operands = copy.deepcopy([input, target])
    _, gradient = criterion(input, target)
    before = copy.deepcopy(gradient)
    for _ in range(3):
        criterion(mapped(lambda a: 1 - a, input), target)
    assert_equal(gradient, before)
    assert_equal([input, target], operands)


def test_gradients_have_storages_of_their_own(case):
    criterion, input, target = case
    gradients = parts(criterion(input, target)[1])
    assert len({id(g if g.base is None else g.base) for g in gradients}) == len(gradients)


def test_pickle(case):
    criterion, input, target = case
    expected = criterion(input, target)
    assert_equal(pickle.loads(pickle.dumps(criterion))(input, target), expected)


@pytest.mark.parametrize(
    ("criterion", "input", "target"),
    [
        (nn.BCECriterion(W), X[:0], Y[:0]),
        (nn.MultiLabelSoftMarginCriterion(W), X[:0], Y[:0]),
        (nn.CrossEntropyCriterion(), X[:0], LABELS[:0]),
        (nn.ClassSimplexCriterion(3), X[:0], LABELS[:0]),
        (nn.HingeEmbeddingCriterion(), X[:0], SIGNS[:0]),
        (nn.CosineEmbeddingCriterion(), [X[:0], Y[:0]], SIGNS[:0]),
        (nn.MarginRankingCriterion(), [X[:0], Y[:0]], SIGNS[:0]),
        (nn.DistanceRatioCriterion(), [X[:0], Y[:0]], None),
    ],
)
def test_an_empty_batch_has_no_loss(criterion, input, target):
    loss, gradient = criterion(input, target)
    assert loss == 0
    assert all(part.shape == (0, 3) for part in parts(gradient))


@pytest.mark.parametrize(
    ("action", "error", "message"),
    [
        (lambda: nn.AbsCriterion()(X), TypeError, "target is NoneType"),
        (lambda: nn.BCECriterion(X), ValueError, "weights has shape"),
        (lambda: nn.BCECriterion(W)(X.T, Y.T), ValueError, "rows as long as the 3 weights"),
        (lambda: nn.BCECriterion(W).float()(X, Y), TypeError, r"call double\(\)"),
        (lambda: nn.WeightedMSECriterion(W[:1])(X, Y), ValueError, "expected 3 elements"),
        (lambda: nn.SpatialAutoCropMSECriterion()(IMAGES, IMAGES[..., :1]), ValueError, "wide"),
        (lambda: nn.CrossEntropyCriterion()(X, LABELS + 0.5), IndexError, "whole numbers"),
        (lambda: nn.CrossEntropyCriterion()(X, LABELS + 1), IndexError, "target"),
        (
            lambda: nn.SpatialClassNLLCriterion()(IMAGES, np.full((2, 2, 2), -100)),
            IndexError,
            "100",
        ),
        (lambda: nn.MultiMarginCriterion(3), ValueError, "p is 3"),
        (lambda: nn.ClassSimplexCriterion(1), ValueError, "nClasses is 1"),
        (lambda: nn.ClassSimplexCriterion(3)(X, LABELS - 1), IndexError, "holds -1"),
        (lambda: nn.CosineEmbeddingCriterion()(X, SIGNS), TypeError, "list of two arrays"),
        (lambda: nn.CosineEmbeddingCriterion()([X, Y], 1), ValueError, "expected 4 elements"),
        (lambda: nn.MarginRankingCriterion()([X, W], SIGNS), ValueError, r"input\[1\] has shape"),
        (lambda: nn.HingeEmbeddingCriterion()(X), TypeError, "expected 1s and -1s"),
        (lambda: nn.MultiCriterion().add(nn.Tanh()), TypeError, "not a criterion"),
        (lambda: nn.ParallelCriterion().add(nn.L1Cost())([X], []), ValueError, "target has length"),
        (lambda: nn.CriterionTable(nn.MSECriterion())(X), TypeError, "must be a list"),
    ],
)
def test_errors_name_the_cause(action, error, message):
    with pytest.raises(error, match=message):
        action()


def test_large_scores_do_not_overflow():
    scores = np.array([1000.0, -1000])
    assert_equal(nn.MultiLabelSoftMarginCriterion()(scores, np.array([0.0, 0])), (500, [0.5, 0]))
    assert_equal(nn.DistanceRatioCriterion()([scores, -scores]), (1000, [[0.5, 0], [-0.5, 0]]))


def test_cross_entropy_obeys_either_flag():
    outer, inner = nn.CrossEntropyCriterion(), nn.CrossEntropyCriterion()
    total = len(X) * outer.forward(X, LABELS)
    outer.sizeAverage = inner.nll.sizeAverage = False
    assert_allclose([outer.forward(X, LABELS), inner.forward(X, LABELS)], total)


@pytest.mark.parametrize("count", [2, 3, 50])
def test_simplex_is_regular_and_predicts_its_vertices(count):
    criterion = nn.ClassSimplexCriterion(count)
    cosines = criterion.getPredictions(criterion.simplex)
    assert_allclose(cosines, np.where(np.eye(count), 1, -1 / (count - 1)))
    assert_array_equal(criterion.getTopPrediction(criterion.simplex), np.arange(count))


def test_equal_inputs_are_pushed_apart_at_random():
    thnn.manual_seed(1)
    _, (first, second) = nn.L1HingeEmbeddingCriterion()([X, X], -1)
    assert set(first.flat) == {-1, 1}
    assert_array_equal(first, -second)


def test_module_criterion_warns_of_untrained_parameters():
    with pytest.warns(UserWarning, match="does not update"):
        nn.ModuleCriterion(nn.MSECriterion(), nn.Linear(2, 2))


def test_l1_cost_clears_its_gradient():
    criterion = nn.L1Cost()
    criterion(np.ones(3))
    assert criterion.clearState().gradInput.size == 0
