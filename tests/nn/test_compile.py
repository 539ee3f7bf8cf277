"""A compiled model trains as the plain one does."""

import copy
import pickle

import numpy as np
import pytest

import thnn
from tests.nn import test_recorded as recorded
from tests.support import assert_close, signed, using_threads
from tests.torch7 import dumps, loads
from thnn import nn, optim
from thnn._tree import leaves, mapped
from thnn.t7 import legacy


def holding(container, *modules):
    for module in modules:
        container.add(module)
    return container


def chain(*modules):
    return holding(nn.Sequential(), *modules)


def conv(inputs, outputs, kernel=3, stride=1):
    pad = (kernel - 1) // 2
    return nn.SpatialConvolution(inputs, outputs, kernel, kernel, stride, stride, pad, pad)


def summed(*branches):
    return chain(holding(nn.ConcatTable(), *branches), nn.CAddTable(True))


def perceptron():
    return chain(nn.Linear(4, 6), nn.BatchNormalization(6), nn.ReLU(True), nn.Dropout(0.3)).add(
        nn.Linear(6, 3)
    )


def residual():
    body = chain(conv(9, 17).noBias(), nn.SpatialBatchNormalization(17), nn.ReLU6(True))
    body.add(nn.SpatialDepthWiseConvolution(17, 1, 3, 3, 1, 1, 1, 1)).add(conv(17, 9, 1).noBias())
    block = summed(body.add(nn.SpatialBatchNormalization(9)), nn.Identity()).add(nn.ReLU(True))
    model = chain(conv(3, 9), nn.SpatialMaxPooling(3, 3, 2, 2, 1, 1), block, nn.SpatialDropout(0.2))
    return model.add(nn.SpatialAdaptiveAveragePooling(1, 1)).add(nn.View(-1, 9))


def wide():
    unit = conv(3, 32).noBias(), nn.SpatialBatchNormalization(32), nn.LeakyReLU(0.1, True)
    return chain(*unit, conv(32, 32))


def inception():
    pooled = chain(nn.SpatialMaxPooling(3, 3, 1, 1, 1, 1), conv(10, 8, 1))
    branches = chain(conv(10, 8, 1), nn.ReLU(True)), chain(conv(10, 11, 5), nn.Tanh()), pooled
    model = chain(conv(3, 10), nn.SpatialCrossMapLRN(3, 0.5), holding(nn.Concat(1), *branches))
    return model.add(nn.ReLU(True)).add(conv(27, 2))


def unet():
    """Its skip connection sees the activation that the other branch applies in place."""
    up = nn.SpatialFullConvolution(12, 8, 4, 4, 2, 2, 1, 1)
    body = chain(nn.LeakyReLU(0.2, True), conv(8, 12, 4, 2), nn.ReLU(True), up)
    level = holding(nn.Concat(1), body.add(legacy.InstanceNormalization(8)), nn.Identity())
    return chain(conv(3, 8), level, nn.ReLU(True), nn.SpatialReflectionPadding(1, 1, 1, 1)).add(
        conv(16, 3)
    )


def cell():
    x, c, h = (nn.Identity()() for _ in range(3))
    sums = nn.CAddTable()([nn.Linear(3, 20)(x), nn.Linear(5, 20)(h)])
    gates = nn.SplitTable(1)(nn.Reshape(4, 5)(sums)).split(4)
    i, f, o = (nn.Sigmoid()(gate) for gate in gates[:3])
    c_next = nn.CAddTable()([nn.CMulTable()([f, c]), nn.CMulTable()([i, nn.Tanh()(gates[3])])])
    return nn.gModule([x, c, h], [c_next, nn.CMulTable()([o, nn.Tanh()(c_next)])])


def unrolled():
    first, sequence = cell(), nn.Identity()()
    c = h = start = nn.Identity()()
    for x in nn.SplitTable(0)(sequence).split(3):
        c, h = first.clone("weight", "bias", "gradWeight", "gradBias")([x, c, h]).split(2)
    return nn.gModule([sequence, start], [c, h])


def odd_gradients():
    """An unused branch still adds its penalty."""
    branches = nn.ZeroGrad(), nn.GradientReversal(0.5), nn.L1Penalty(0.1), nn.L1Penalty(0.3)
    model = chain(conv(3, 3), legacy.TotalVariation(0.2), holding(nn.ConcatTable(), *branches))
    return model.add(nn.NarrowTable(0, 3)).add(nn.CAddTable())


class Halving(nn.Linear):
    def accGradParameters(self, input, gradOutput, scale=1):
        super().accGradParameters(input, gradOutput, scale / 2)


class Doubling(nn.Module):
    """It works in place, in both directions."""

    def updateOutput(self, input):
        input *= 2
        self.output = input
        return input

    def updateGradInput(self, input, gradOutput):
        self.gradInput = 3 * gradOutput
        return self.gradInput


def own_layers():
    sides = holding(nn.ConcatTable(), chain(Doubling(), nn.Tanh()), nn.Identity())
    return chain(Halving(4, 4), nn.Dropout(), sides, nn.CMulTable(), nn.RReLU(), nn.Linear(4, 2))


IMAGES = 3, 3, 8, 6
MODELS = {
    perceptron: (5, 4),
    residual: IMAGES,
    wide: IMAGES,
    inception: IMAGES,
    unet: IMAGES,
    unrolled: [(3, 2, 3), (2, 5)],
    odd_gradients: IMAGES,
    own_layers: (5, 4),
    lambda: chain(legacy.LSTM(3, 20), legacy.VanillaRNN(20, 7)): (2, 4, 3),
}
models = pytest.mark.parametrize("make", MODELS, ids=lambda make: make.__name__)


class Twins:
    def __init__(self, make, dtype=np.float64):
        thnn.manual_seed(0)
        self.plain, self.dtype = make().type(dtype), dtype
        self.inner = self.plain.clone()
        self.compiled, self.shapes, self.turn = nn.compile(self.inner), MODELS.get(make), 0

    def change(self, action):
        action(self.plain)
        action(self.compiled)

    def compare(self, backward=lambda model, x, dy: model.backward(x, dy), shapes=None):
        self.turn += 1
        expected, got = (self.run(m, backward, shapes) for m in (self.plain, self.compiled))
        assert len(got) == len(expected)
        # A bias before a normalisation has a gradient of rounding errors alone.
        assert_close(np.concatenate(got), np.concatenate(expected))
        return got

    def run(self, model, backward, shapes):
        def data(shape):
            return signed(self.turn, *shape).astype(self.dtype)

        thnn.manual_seed(self.turn)
        x = mapped(data, shapes or self.shapes, branches=list)
        y = copy.deepcopy(model.forward(x))
        dx = backward(model, x, mapped(lambda y: data(y.shape), y))
        results = [y, dx, model.parameters(), recorded.statistics(model)]
        arrays = [array.flatten() for array in leaves(results) if array is not None]
        return [*arrays, np.array([thnn.default_generator.random() % 7], self.dtype)]


def python_steps(compiled):
    plan = compiled._trainers[0].passes.forward
    return [step.op.__name__ for step, _ in plan._steps if not step.is_native()]


@pytest.mark.parametrize(
    ("case", "make"), [w for w in recorded.WAYS if not w.values[0].get("criterion")]
)
def test_the_recorded_passes(case, make):
    recorded.Replay(case, nn.compile(make(case))).run()


@models
def test_like_the_plain_model(make, dtype):
    twins = Twins(make, dtype)
    twins.change(lambda model: model.training())
    for _ in range(2):
        twins.compare()
        twins.change(lambda model: model.updateParameters(0.001))
    twins.change(lambda model: model.evaluate())
    twins.compare()
    twins.change(lambda model: model.training())
    twins.compare()
    assert len(twins.compiled._trainers) == 2


@models
def test_equal_bits_on_any_threads(make):
    results = []
    for count in 1, 3:
        with using_threads(count):
            results.append(Twins(make, np.float32).compare())
    np.testing.assert_equal(*results)


def in_two_steps(model, x, dy):
    gradInput = copy.deepcopy(model.updateGradInput(x, dy))
    model.accGradParameters(x, dy, -0.25)
    return gradInput


@pytest.mark.parametrize("make", [perceptron, unrolled, own_layers, odd_gradients])
@pytest.mark.parametrize(
    "backward",
    [
        lambda model, x, dy: model.backward(x, dy, 0.5),
        lambda model, x, dy: model.updateGradInput(x, dy),
        lambda model, x, dy: [copy.deepcopy(model.backward(x, dy)), model.backward(x, dy, 2)],
        in_two_steps,
    ],
)
def test_each_backward_pass_keeps_its_meaning(make, backward):
    twins = Twins(make)
    twins.compare(backward)
    twins.compare()


def test_parameters_may_step_before_a_backward_pass():
    """As a GAN's discriminator does. The pass then has the new weights and the old activations."""

    def after_a_step(model, x, dy):
        for weight in model.parameters()[0]:
            weight += 0.3
        return model.backward(x, dy)

    for make in residual, wide:
        Twins(make).compare(after_a_step)


@pytest.mark.parametrize("make", [residual, wide, inception])
def test_an_empty_batch(make):
    Twins(make).compare(shapes=(0, *IMAGES[1:]))


def test_an_update_without_gradients():
    twins = Twins(perceptron)
    twins.compare()
    twins.compare(lambda model, x, dy: model.backwardUpdate(x, dy, 0.1))


def test_only_layers_without_a_rule_run_in_python():
    for make, expected in {
        residual: ["bernoulli"],
        inception: [],
        unet: [],
        unrolled: [],
        own_layers: ["nn.Halving", "bernoulli", "nn.Doubling", "nn.RReLU"],
    }.items():
        twins = Twins(make)
        twins.compare()
        assert python_steps(twins.compiled) == expected


def frozen_layer(model):
    model.get(0).accGradParameters = lambda *_: None


def shared_layers(model):
    model.add(nn.Linear(3, 3)).add(model.get(5).clone("weight"))


@pytest.mark.parametrize(
    "change",
    [
        lambda model: model.getParameters()[0].fill(0.3),
        lambda model: model.get(3).setp(0.6),
        lambda model: model.get(1).evaluate(),
        lambda model: model.get(1).running_mean.fill(2),
        lambda model: model.get(4).noBias(),
        lambda model: model.insert(nn.Tanh(), 1),
        lambda model: model.remove(),
        lambda model: model.clearState(),
        lambda model: model.replace(lambda m: nn.Sigmoid() if isinstance(m, nn.ReLU) else m),
        lambda model: setattr(model.get(0), "gradInput", None),
        lambda model: setattr(model.get(0), "weight", np.ones((6, 4))),
        frozen_layer,
        lambda model: [thnn.manual_seed(1), shared_layers(model)],
    ],
)
def test_it_follows_changes_to_the_model(change):
    twins = Twins(perceptron)
    twins.compare()
    twins.change(change)
    twins.compare()


def test_shapes_and_types_may_change():
    twins = Twins(residual)
    for shape in IMAGES, (2, 3, 11, 9), IMAGES:
        twins.compare(shapes=shape)
    assert len(twins.compiled._trainers) == 2
    twins.change(lambda model: model.float())
    twins.dtype = np.float32
    twins.compare()
    assert len(twins.compiled._trainers) == 1


def test_results_stay_and_arguments_are_left_alone():
    model, x, dy = (
        nn.compile(chain(nn.ReLU(True), nn.Tanh())),
        signed(0, 200, 90),
        signed(1, 200, 90),
    )
    results = [model.forward(x), model.backward(x, dy)]
    copies = copy.deepcopy(results)
    for _ in range(3):
        model.forward(-x).fill(np.nan)
        assert np.isfinite(model.backward(-x, dy)).all()
    np.testing.assert_equal([x, dy, *results], [signed(0, 200, 90), signed(1, 200, 90), *copies])


def test_it_trains_with_optim():
    model, criterion = nn.compile(chain(nn.Linear(3, 2))), nn.MSECriterion()
    x, weight = signed(0, 32, 3), signed(1, 2, 3)
    parameters, gradients = model.getParameters()

    def objective(_):
        gradients.fill(0)
        loss = criterion.forward(model.forward(x), x @ weight.T)
        model.backward(x, criterion.backward(model.output, x @ weight.T))
        return loss, gradients

    for _ in range(200):
        optim.sgd(objective, parameters, {"learningRate": 0.3})
    np.testing.assert_allclose(model.get(0).weight, weight, atol=1e-4)


def test_it_saves_copies_freezes_and_nests_as_the_model():
    twins = Twins(perceptron)
    twins.compare()
    twins.change(lambda model: model.evaluate())
    compiled, x = twins.compiled, signed(0, 2, 4)
    assert (str(compiled), len(compiled)) == (str(twins.plain), 5)
    assert type(loads(dumps(compiled))) is nn.Sequential
    assert b"_compile" not in pickle.dumps(compiled)
    others = [
        loads(dumps(compiled)),
        pickle.loads(pickle.dumps(compiled)),
        compiled.clone("weight"),
    ]
    for other in *others, nn.freeze(compiled, x), nn.compile(chain(compiled)), nn.compile(compiled):
        assert_close(other.forward(x), twins.plain.forward(x))
    assert others[2].get(0).weight is twins.inner.get(0).weight
    assert others[2].get(0).bias is not twins.inner.get(0).bias


class Positive(nn.Module):
    def updateOutput(self, input):
        self.output = input[input[:, 0] > 0]
        return self.output

    def updateGradInput(self, input, gradOutput):
        self.gradInput = np.zeros_like(input)
        self.gradInput[input[:, 0] > 0] = gradOutput
        return self.gradInput


def test_a_shape_that_depends_on_the_data():
    twins = Twins(lambda: perceptron().add(Positive()).add(nn.Tanh()))
    for _ in range(4):
        twins.compare(shapes=(30, 4))
    assert twins.compiled._trainers[0].passes is None


def test_refusals():
    model, x = nn.compile(perceptron()), signed(0, 5, 4)
    with pytest.raises(TypeError, match="expected a module"):
        nn.compile(nn.MSECriterion())
    with pytest.raises(RuntimeError, match="call forward before"):
        model.backward(x, x)
    with pytest.raises(ValueError, match=r"modules\[0\]: nn.Linear\(4 -> 6\)"):
        model.forward(x.T)
    y = model.forward(x)
    with pytest.raises(ValueError, match="expected that of the last forward pass"):
        model.backward(x[:2], y[:2])
    with pytest.raises(ValueError, match="gradOutput has shape"):
        model.backward(x, x)
    with pytest.raises(TypeError, match="gradOutput is float32"):
        model.backward(x, y.astype(np.float32))
    assert not any(gradient.any() for gradient in model.parameters()[1])
    model.getParameters()
    with pytest.raises(RuntimeError, match="call forward again"):
        model.backward(x, y)
