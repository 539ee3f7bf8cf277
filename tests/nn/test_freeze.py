"""What `freeze` promises beyond each layer's arithmetic."""

import pickle
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import thnn
from tests.nn.lowering import lower
from tests.support import signed
from tests.torch7 import assert_same, dumps
from thnn import _memory, nn, ops
from thnn._tree import mapped
from thnn.graph._inner import Planner
from thnn.nn._compile import _sources
from thnn.nn._inner import Irregular


def holding(container, *modules):
    for module in modules:
        container.add(module)
    return container


def chain(*modules):
    return holding(nn.Sequential(), *modules)


def fan(*modules):
    return holding(nn.ConcatTable(), *modules)


def opaque_names(model, input):
    return [step.name for step in lower(model, input).graph.steps if step.is_foreign()]


def assert_faithful(model, input, frozen=None):
    original = mapped(np.copy, input)
    output = (frozen or nn.freeze(model, mapped(np.ones_like, input)))(input)
    np.testing.assert_equal(input, original)
    model.evaluate()
    assert_same(output, model.forward(original), 1e-10)


@pytest.fixture
def net():
    thnn.manual_seed(0)
    features = nn.SpatialConvolution(2, 3, 3, 3), nn.SpatialBatchNormalization(3), nn.ReLU(True)
    head = nn.SpatialAdaptiveAveragePooling(1, 1), nn.View(3), nn.Dropout(), nn.Linear(3, 2)
    model = chain(*features, *head)
    model.forward(signed(0, 4, 2, 5, 5))
    return model


def test_the_model_is_left_as_it_was(net):
    before, output = dumps(net), net.output.copy()
    nn.freeze(net, signed(1, 2, 2, 6, 6))(signed(1, 3, 2, 6, 6))
    assert dumps(net) == before
    np.testing.assert_equal(net.output, output)


def test_later_changes_to_the_model_have_no_effect(net):
    frozen, twin = nn.freeze(net, signed(1, 2, 2, 6, 6)), net.clone()
    for weight in net.parameters()[0]:
        weight.fill(0)
    net.remove()
    assert_faithful(twin, signed(2, 2, 2, 6, 6), frozen)
    assert_faithful(twin, signed(2, 1, 2, 4, 7), frozen)


def test_new_shapes_are_planned_and_the_latest_are_kept(net, monkeypatch):
    planned, plan = [], Planner.plan
    monkeypatch.setattr(Planner, "plan", lambda self, g: planned.append(g) or plan(self, g))
    monkeypatch.setattr(_sources.Source, "kept_plans", 8)
    frozen = nn.freeze(net, signed(0, 1, 2, 4, 4))
    for size in [1, *range(2, 9), 1, 9, 1, 2, 0]:
        assert_faithful(net, signed(size, size, 2, 4, 4), frozen)
    assert [graph.inputs[0].shape[0] for graph in planned] == [*range(1, 10), 2, 0]


def test_planning_leaves_nothing_in_the_thread_s_pool(monkeypatch):
    monkeypatch.setattr(_memory.pool, "spares", {})
    model = nn.Sequential().add(nn.SpatialMaxPooling(3, 3, 2, 2)).add(nn.Tanh())
    nn.freeze(model, np.zeros((1, 32, 99, 99), np.float32))
    assert not _memory.pool.spares


def test_results_belong_to_the_caller():
    model = fan(nn.Identity(), nn.Identity(), nn.View(-1), nn.Constant([1.0]), nn.Replicate(2))
    x = signed(0, 2, 3)
    frozen = nn.freeze(model, x)
    arrays = [x, *frozen(x), *frozen(x)]
    assert all(y.flags.writeable for y in arrays)
    assert not any(np.shares_memory(a, b) for i, a in enumerate(arrays) for b in arrays[:i])


def test_inputs_of_any_structure_and_strides():
    model = chain(nn.SelectTable("pair"), nn.CSubTable())
    input = {"spare": [[signed(0, 1)]], "pair": (signed(1, 3, 4).T, signed(2, 4, 6)[::-1, ::2])}
    assert_same(nn.freeze(model, input)(input), model.forward(input), 0)


def test_threads_may_share_a_frozen_model(net):
    for model in net, chain(net, Doubling()):
        inputs = [signed(i, 1 + i % 3, 2, 8, 8) for i in range(24)]
        frozen = nn.freeze(model, inputs[0])
        with ThreadPoolExecutor(4) as pool:
            assert_same(list(pool.map(frozen, inputs)), list(map(frozen, inputs)), 0)


def test_pickles_name_nothing_private(net):
    data = pickle.dumps(nn.freeze(net, signed(0, 2, 2, 4, 4)))
    assert b"_freeze" not in data
    assert_faithful(net, signed(1, 3, 2, 4, 4), pickle.loads(data))


def test_errors_are_those_of_the_model(net):
    model = chain(nn.Tanh(), fan(net))
    frozen = nn.freeze(model, signed(0, 2, 2, 4, 4))
    for input in signed(0, 2, 5, 4, 4), signed(0, 2, 2, 4, 4).astype(np.float32), [signed(0, 2)]:
        with pytest.raises((TypeError, ValueError)) as expected:
            model.forward(input)
        with pytest.raises(expected.type) as raised:
            frozen(input)
        assert str(raised.value) == str(expected.value)
    assert_faithful(model, signed(1, 2, 2, 4, 4), frozen)


def test_what_is_no_model_or_no_input():
    with pytest.raises(TypeError, match="the model is MSECriterion"):
        nn.freeze(nn.MSECriterion(), np.ones(2))
    with pytest.raises(TypeError, match="the input holds str"):
        nn.freeze(nn.Tanh(), [np.ones(2), "x"])


@pytest.mark.parametrize("layer", [nn.LookupTable(4, 2), nn.OneHot(4)], ids=repr)
@pytest.mark.parametrize("index", [-1, 4])
def test_indices_are_checked_on_every_call(layer, index):
    with pytest.raises(IndexError, match=str(index)):
        nn.freeze(layer, np.array([0]))(np.array([index]))


def test_a_lone_sample_stays_a_batch_between_the_steps_that_are_fused():
    def convolution():
        return nn.SpatialConvolution(2, 2, 1, 1)

    block = chain(fan(chain(convolution(), nn.ReLU(True)), nn.Identity()), nn.CAddTable(True))
    model, x = chain(convolution(), block, nn.ReLU6(), convolution()), signed(0, 2, 3, 3)
    assert ops.reshape not in [step.op for step in lower(model, x).graph.steps[1:-1]]
    assert_faithful(model, x)


# Layers that run as themselves.


class Doubling(nn.Module):
    def updateOutput(self, input):
        input *= 2
        self.output = input + 1
        return self.output


class Counting(nn.Module):
    calls = 0

    def updateOutput(self, input):
        self.calls += 1
        return input * self.calls


class ShiftedLinear(nn.Linear):
    def updateOutput(self, input):
        return super().updateOutput(input) + 1


class Backwards(nn.Sequential):
    def forward(self, input):
        return super().forward(input)[::-1]


class FirstAxisSoftMax(nn.SoftMax):
    def _axis(self, input):
        return 0


class FixedLinear(nn.Linear):
    def __init__(self):
        super().__init__(3, 3)

    def accGradParameters(self, input, gradOutput, scale=1):
        pass


def patched():
    layer = nn.Tanh()
    layer.updateOutput = np.cos
    return layer


@pytest.mark.parametrize(
    "layer", [Doubling(), ShiftedLinear(3, 3), FirstAxisSoftMax(), patched(), nn.ELU(-1)], ids=repr
)
def test_a_layer_without_a_rule_is_named_by_its_path(layer):
    model, x = chain(FixedLinear(), fan(nn.Identity(), layer)), signed(0, 2, 3)
    assert opaque_names(model, x) == ["model.modules[1].modules[1]"]
    assert_faithful(model, x)


def test_forward_counts_only_on_the_outermost_module():
    assert_faithful(holding(Backwards(), nn.Tanh()), signed(0, 4))
    assert_faithful(chain(holding(Backwards(), nn.Tanh())), signed(0, 4))


def test_planning_moves_neither_a_state_nor_the_random_stream():
    model = chain(Counting(), nn.Dropout(0.5, False, False, True))
    frozen, inputs = nn.freeze(model, np.ones(8)), [np.ones(size) for size in (8, 9, 8)]
    model.evaluate()
    thnn.manual_seed(0)
    expected = list(map(model.forward, inputs))
    thnn.manual_seed(0)
    assert_same(list(map(frozen, inputs)), expected, 0)


def test_an_output_whose_shape_depends_on_the_data():
    model, x = chain(nn.MaskedSelect(), nn.Tanh()), signed(0, 6)
    frozen = nn.freeze(model, [x, np.arange(6) < 2])
    for count in 2, 4, 0, 2:
        assert_faithful(model, [x, np.arange(6) < count], frozen)


class Skip(nn.Module):
    def __init__(self, source):
        super().__init__()
        self.source = source

    def updateOutput(self, input):
        return input + self.source.output


def test_layers_that_reach_into_others():
    first, pooling = nn.Tanh(), nn.SpatialMaxPooling(2, 2)
    unpooling, x = nn.SpatialMaxUnpooling(pooling), signed(0, 2, 4, 4)
    for model in chain(first, nn.Abs(), Skip(first)), chain(nn.NaN(pooling), unpooling):
        with pytest.raises(Irregular, match=r"model\.modules\[\d\] .* refers to"):
            lower(model, x)
        assert_faithful(model, x)


# Layers that work in place.


def random_layer(rng, depth):
    """Return a module from (2, 3, 4) to the same, which may overwrite or view its input."""

    def inner():
        return random_layer(rng, depth - 1)

    axis, swap = rng.randrange(3), rng.sample(range(3), 2)
    leaf = [
        lambda: rng.choice([nn.ReLU, nn.ReLU6, nn.Dropout])(),
        lambda: nn.AddConstant(rng.random(), True),
        lambda: nn.MulConstant(-1.5, rng.random() < 0.7),
        lambda: nn.LeakyReLU(0.3, True),
        lambda: nn.Dropout(0.3, rng.random() < 0.5, True),
        lambda: rng.choice([nn.Identity, nn.Contiguous, nn.Copy, Doubling])(),
        lambda: chain(nn.View(-1), nn.HardTanh(-1, 1, True), nn.View(2, 3, 4)),
        lambda: chain(nn.Transpose(swap), nn.ReLU(True), nn.Transpose(swap)),
        lambda: chain(nn.Unsqueeze(axis), nn.AddConstant(1, True), nn.Squeeze(axis)),
        lambda: chain(fan(nn.Replicate(2), nn.AddConstant(1, True)), nn.SelectTable(0), nn.Sum(0)),
        lambda: chain(
            nn.SplitTable(axis),
            nn.MapTable(chain(rng.choice([nn.Identity, nn.Contiguous])(), nn.ELU(1, True))),
            nn.JoinTable(0),
            nn.View(2, 3, 4),
        ),
    ]
    branch = [
        lambda: chain(inner(), inner()),
        lambda: chain(fan(inner(), inner(), inner()), nn.CAddTable(rng.random() < 0.5)),
        lambda: chain(fan(inner(), inner()), nn.SelectTable(rng.randrange(2))),
        lambda: chain(holding(nn.Concat(0), inner(), inner()), nn.Narrow(0, 1, 2)),
        lambda: nn.NaN(inner()),
    ]
    return rng.choice(branch if depth else leaf)()


@pytest.mark.parametrize("seed", range(60))
def test_work_in_place_reaches_all_that_hold_the_array(seed):
    rng = random.Random(seed)
    model = fan(nn.Identity(), random_layer(rng, seed % 4), random_layer(rng, 2))
    assert_faithful(model, signed(seed, 2, 3, 4))
