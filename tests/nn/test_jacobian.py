"""The gradient checks and the trainer."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import thnn
from thnn import nn
from thnn.nn import Jacobian


class WrongInputGradient(nn.Linear):
    def updateGradInput(self, input, gradOutput):
        return super().updateGradInput(input, 2 * gradOutput)


class WrongWeightGradient(nn.Linear):
    def accGradParameters(self, input, gradOutput, scale=1):
        super().accGradParameters(input, gradOutput, 2 * scale)


class IgnoresScale(nn.Linear):
    def accGradParameters(self, input, gradOutput, scale=1):
        super().accGradParameters(input, gradOutput)


@pytest.fixture(autouse=True)
def seed():
    thnn.manual_seed(1)


@pytest.mark.parametrize(
    ("cls", "faults"),
    [
        (nn.Linear, set()),
        (WrongInputGradient, {"input"}),
        (WrongWeightGradient, {"weight", "update"}),
        (IgnoresScale, {"update", "accUpdateGradParameters", "accUpdateGradParameters [shared]"}),
    ],
)
def test_each_check_finds_its_own_fault(cls, faults):
    layer, x = cls(3, 2), np.empty((4, 3))
    errors = {
        "input": Jacobian.testJacobian(layer, x),
        "weight": Jacobian.testJacobianParameters(layer, x, layer.weight, layer.gradWeight),
        "update": Jacobian.testJacobianUpdateParameters(layer, x, layer.weight),
        **Jacobian.testAllUpdate(layer, x, "weight", "gradWeight"),
    }
    assert {name for name, error in errors.items() if not error < 1e-8} == faults


def test_layout_and_nothing_disturbed():
    layer, x = nn.Linear(3, 2), np.arange(6.0)[::2]
    weight = layer.weight.copy()
    assert_allclose(Jacobian.forward(layer, x), weight.T, atol=1e-8)
    assert_allclose(Jacobian.backward(layer, x), weight.T)
    assert_allclose(Jacobian.backwardUpdate(layer, x, layer.bias), layer.bias[:, None] - np.eye(2))
    assert_array_equal(layer.weight, weight)
    assert_array_equal(x, [0, 2, 4])


def test_a_module_that_works_in_place():
    assert Jacobian.testJacobian(nn.ReLU(True), np.empty((3, 4))) < 1e-8


def test_io_finds_state_that_does_not_survive():
    layer, x = nn.Linear(3, 2), np.ones((4, 3))
    assert Jacobian.testIO(layer, x) == (0, 0)
    assert Jacobian.testIO(nn.ReLU(True), -x) == (0, 0)
    assert min(Jacobian.testIO(nn.Dropout(), np.ones(100))) > 0.1  # the mask is drawn anew


def test_trainer_steps_decays_and_calls_its_hooks(capsys):
    layer = nn.Linear(1, 1, False)
    layer.weight[...] = 1
    trainer = nn.StochasticGradient(layer, nn.L1Cost())
    trainer.learningRateDecay, trainer.maxIteration, trainer.shuffleIndices = 0.5, 2, False
    weights, errors = [], []
    trainer.hookExample = lambda trainer, example: weights.append(trainer.module.weight.item())
    trainer.hookIteration = lambda trainer, iteration, error: errors.append((iteration, error))
    trainer.train([[np.array([1.0]), None], [np.array([2.0]), None]])
    assert_allclose(weights, [0.99, 0.97, 0.965, 0.955])
    assert_allclose(errors, [(1, 1.49), (2, 1.45)])
    assert capsys.readouterr().out.endswith("# training error = 1.45\n")


def test_trainer_refuses_an_empty_dataset():
    with pytest.raises(ValueError, match="empty"):
        nn.StochasticGradient(nn.Tanh(), nn.MSECriterion()).train([])
