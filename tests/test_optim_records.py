"""ConfusionMatrix and Logger."""

import numpy as np
import pytest

from thnn import optim

PRINTED = """ConfusionMatrix:
[[       3       1       0]   75.000% \t[class: cat]
 [       0       2       2]   50.000% \t[class: dog]
 [       0       0       0]]  nan% \t[class: owl]
 + average row correct: 62.5%\x20
 + average rowUcol correct (VOC measure): 57.500000298023%\x20
 + global correct: 62.5%"""


@pytest.fixture
def matrix():
    matrix = optim.ConfusionMatrix(["cat", "dog", "owl"])
    matrix.add(0, 0)
    matrix.add([0.7, 0.2, 0.1], 0)
    matrix.add([0.1, 0.8, 0.1], [1, 0, 0])
    matrix.batchAdd(np.eye(3)[[0, 1, 1, 2]], np.array([0.0, 1, 1, -1]))
    matrix.batchAdd([[2], [2]], np.eye(3)[[1, 1]])
    return matrix


def test_the_matrix_prints_as_in_torch7(matrix):
    assert str(matrix) == PRINTED
    assert matrix.totalValid == 5 / 8
    matrix.zero()
    assert (matrix.mat.sum(), matrix.totalValid) == (0, 0)
    assert str(matrix).endswith("global correct: nan%")


def test_rates_of_false_rejection_and_acceptance(matrix):
    rates = [array.tolist() for array in matrix.farFrr()]
    assert rates == [[0.25, 0.5, -1], [0, 0.25, -1], [0.25, 0.5], [0, 0.25]]


@pytest.mark.parametrize(
    ("predictions", "targets", "error", "message"),
    [
        ([0, 1], [0, 3], IndexError, "target is 3, expected a class from 0 to 2"),
        ([0, -1], [0, 1], IndexError, "prediction is -1"),
        ([0, 0.5], [0, 1], IndexError, "prediction is 0.5"),
        ([0, 1], [0], ValueError, "2 predictions for 1 targets"),
        (np.eye(2), [0, 1], ValueError, r"shape \(2, 2\)"),
    ],
)
def test_a_refused_batch_is_not_counted(matrix, predictions, targets, error, message):
    with pytest.raises(error, match=message):
        matrix.batchAdd(predictions, targets)
    assert matrix.mat.sum() == 8


def test_the_first_row_names_the_columns(tmp_path):
    path = tmp_path / "new" / "train.log"
    logger = optim.Logger(path)
    logger.add({"loss": np.float32(0.5), "set": "train"})
    logger.add({"set": "test", "loss": -12})
    with pytest.raises(ValueError, match="no column 'los'"):
        logger.add({"los": 1})
    with pytest.raises(TypeError, match="'set' is list"):
        logger.add({"loss": 1, "set": []})
    assert path.read_text() == "loss\tset\t\n 5.0000e-01\ttrain\t\n-1.2000e+01\ttest\t\n"
    assert logger.symbols == {"loss": [0.5, -12], "set": ["train", "test"]}


def test_a_script_that_plots_goes_on(capsys):
    logger = optim.Logger().setNames(["a", "b"]).style(["-", "-"])
    logger.add([1, 2])
    with pytest.warns(UserWarning, match="does not plot"):
        logger.plot()
    assert capsys.readouterr().out == "a\tb\t\n 1.0000e+00\t 2.0000e+00\t\n"
    assert logger.symbols == {0: [1], 1: [2]}
