"""The Module and Container protocols."""

import copy
import pickle

import numpy as np
import pytest

from tests.support import ROOT, assert_close, signed
from thnn import nn

EVERYTHING = "weight", "bias", "gradWeight", "gradBias"
X, GRAD = signed(0, 5, 3), signed(1, 5, 3)


class Gain(nn.Module):
    """A user's module, which keeps its parameters under names of its own."""

    def __init__(self):
        super().__init__()
        self.gains, self.gradGains = [np.array([1.0, 2.0, 3.0])], [np.zeros(3)]

    def parameters(self):
        return self.gains, self.gradGains

    def updateOutput(self, input):
        self.output = input * self.gains[0]
        return self.output

    def updateGradInput(self, input, gradOutput):
        self.gradInput = gradOutput * self.gains[0]
        return self.gradInput

    def accGradParameters(self, input, gradOutput, scale):
        self.gradGains[0] += scale * (input * gradOutput).sum(axis=0)


def chain(*modules):
    net = nn.Sequential()
    for module in modules:
        net.add(module)
    return net


def mlp():
    return chain(nn.Linear(3, 4), chain(nn.Tanh(), nn.Linear(4, 3, False)))


def tied():
    """Return three layers on one matrix: as it is, transposed, and as it is again."""
    first, second = nn.Linear(3, 4), nn.Linear(4, 3)
    second.weight, second.gradWeight = first.weight.T, first.gradWeight.T
    return chain(first, second, first.clone(*EVERYTHING))


def assert_tied(net):
    first, second, third = net.modules
    for name in "weight", "gradWeight":
        values = getattr(first, name)[...] = signed(7, 4, 3)
        assert np.array_equal(getattr(second, name), values.T)
        assert np.array_equal(getattr(third, name), values)


def repickled(protocol):
    return lambda value: pickle.loads(pickle.dumps(value, protocol))


def test_printing():
    assert str(mlp()).splitlines() == [
        "nn.Sequential {",
        "  [input -> (1) -> (2) -> output]",
        "  (1): nn.Linear(3 -> 4)",
        "  (2): nn.Sequential {",
        "    [input -> (1) -> (2) -> output]",
        "    (1): nn.Tanh",
        "    (2): nn.Linear(4 -> 3) without bias",
        "  }",
        "}",
    ]


def test_editing_a_sequential():
    a, b, c = nn.Tanh(), nn.ReLU(), nn.Sigmoid()
    net = chain(a).insert(b, 0).insert(c)
    assert (net.modules, len(net), net.size(), net.get(1)) == ([b, a, c], 3, 3, a)
    assert net.remove().remove(0).modules == [a]
    for edit in lambda: net.get(1), lambda: net.remove(-1), lambda: net.insert(b, 2):
        with pytest.raises(IndexError, match="out of range"):
            edit()
    with pytest.raises(TypeError, match="not a module"):
        net.add(nn.Tanh)
    assert net.remove()
    assert net.forward(X) is X


def test_walking_the_tree():
    net, visited = mlp(), []
    first, inner = net.modules
    net.apply(visited.append)
    assert visited == net.listModules() == [net, first, inner, *inner.modules]
    assert net.findModules("nn.Linear") == ([first, inner.get(1)], [net, inner])
    assert net.replace(lambda m: nn.ReLU() if isinstance(m, nn.Tanh) else m) is net
    assert type(inner.get(0)) is nn.ReLU
    assert net.findModules("nn.Threshold") == ([], [])
    net.evaluate()
    assert {module.train for module in net.listModules()} == {False}
    net.training()
    assert {module.train for module in net.listModules()} == {True}


def test_a_users_module_takes_part():
    net = chain(Gain()).float()
    weights, gradients = net.getParameters()
    weights += 1
    output, gradInput = net(X.astype(np.float32), GRAD.astype(np.float32))
    assert output.dtype == gradients.dtype == np.float32
    assert_close(output, X * [2, 3, 4])
    assert_close(gradInput, GRAD * [2, 3, 4])
    assert_close(gradients, (X * GRAD).sum(axis=0))


@pytest.mark.parametrize("shared", [False, True])
def test_backward_update_is_backward_and_then_an_update(shared):
    net = chain(nn.BatchNormalization(3), mlp())
    twin = net.clone()
    if shared:
        net.clone("weight", "bias")
    net.forward(X)
    twin.forward(X)
    assert_close(net.backwardUpdate(X, GRAD, 0.3), twin.backward(X, GRAD))
    twin.updateParameters(0.3)
    assert_close(net.getParameters()[0], twin.getParameters()[0])


def test_get_parameters_makes_views_in_order():
    net = mlp()
    expected = np.concatenate([weight.ravel() for weight in net.parameters()[0]])
    for _ in range(2):
        weights, gradients = net.getParameters()
        assert np.array_equal(weights, expected)
    weights[...], gradients[...] = 1, 2
    assert [{*np.concatenate(arrays, axis=None)} for arrays in net.parameters()] == [{1}, {2}]
    assert net.get(1).getParameters()[0].size == 12
    assert nn.Tanh().getParameters()[0].size == 0


def test_get_parameters_counts_shared_arrays_once():
    net = tied()
    before = net.forward(X)
    assert net.getParameters()[0].size == 12 + 4 + 3
    assert len(net.parameters()[0]) == 6
    assert_close(net.forward(X), before)
    assert_tied(net)


def test_get_parameters_after_a_weight_was_assigned():
    net = mlp()
    net.getParameters()
    net.get(0).weight = np.ones((3, 4)).T
    weights, gradients = net.getParameters()
    net(X, GRAD)
    expected = 1 - net.get(0).gradWeight
    weights -= gradients
    assert np.array_equal(net.get(0).weight, expected)


def test_get_parameters_refuses_what_cannot_line_up():
    layer = nn.Linear(3, 3)
    weight = layer.weight
    with pytest.raises(ValueError, match="shared alike"):
        chain(layer, layer.clone("weight")).getParameters()
    with pytest.raises(TypeError, match="parameter 2"):
        chain(layer, layer.clone().float()).getParameters()
    assert layer.weight is weight


@pytest.mark.parametrize("flat", [False, True])
@pytest.mark.parametrize(
    "duplicate", [nn.Module.clone, copy.deepcopy, repickled(0), repickled(4), repickled(5)]
)
def test_copies_keep_sharing_within_and_share_nothing_without(duplicate, flat):
    net = tied()
    if flat:
        net.getParameters()
    expected = net.forward(X)
    twin = duplicate(net)
    assert_close(twin.forward(X), expected)
    assert_tied(twin)
    assert np.array_equal(net.forward(X), expected)


def test_pickles_name_public_classes_and_leave_out_the_data_set():
    net = chain(nn.View(10))
    net.forward(np.zeros((10_000, 10))[:2])
    data = pickle.dumps(net)
    assert len(data) < 2000
    assert b"thnn.nn._" not in data + pickle.dumps(tied())


def test_clone_shares_only_what_is_named():
    net = mlp()
    net.getParameters()
    original, twin = net.get(0), net.clone("weight").get(0)
    shares = [np.shares_memory(getattr(original, n), getattr(twin, n)) for n in EVERYTHING]
    assert shares == [True, False, False, False]
    with pytest.raises(ValueError, match="no array 'bias'"):
        twin.share(nn.Linear(3, 4, False), "weight", "bias")
    assert twin.weight is original.weight


@pytest.mark.parametrize("name", ["torch.FloatTensor", np.float32, "float32"])
def test_type_keeps_sharing(name):
    net = tied()
    expected = net.forward(X)
    assert net.type() == "torch.DoubleTensor"
    assert net.type(name).type() == net.get(1).type() == "torch.FloatTensor"
    assert_close(net.forward(X.astype(np.float32)), expected)
    assert net.get(0).weight.ctypes.data % 64 == 0
    assert_tied(net.double())


@pytest.mark.filterwarnings("error")
def test_stale_buffers_convert_without_a_warning():
    module = nn.Linear(1, 1)
    module.output, module.gradBias = np.array([1e300]), np.array([-1e300])
    module.float()
    assert (module.output, module.gradBias) == (np.inf, -np.inf)


def test_a_tensor_cache_keeps_sharing_between_models():
    first, cache = nn.Linear(2, 2), {}
    second = first.clone("weight")
    assert np.shares_memory(first.float(cache).weight, second.float(cache).weight)


@pytest.mark.parametrize("name", ["torch.CudaTensor", np.int64, "half", "nonsense", 3])
def test_other_types_are_refused(name):
    with pytest.raises(TypeError, match="expected float32"):
        mlp().type(name)


def test_clear_state_keeps_a_skipped_gradient_skipped():
    net = mlp()
    net.get(0).gradInput = None
    output = net.forward(X)
    assert all(module.output.size == 0 for module in net.clearState().listModules())
    assert np.array_equal(net.forward(X), output)
    assert net.backward(X, GRAD) is None
    assert net.get(0).gradWeight.any()


def test_an_error_says_where():
    net = mlp()
    net.get(1).add(nn.Linear(7, 2))
    with pytest.raises(ValueError, match="Linear_updateOutput") as caught:
        net.forward(X)
    assert str(caught.value).splitlines()[1:] == [
        "in nn.Sequential.modules[1].modules[2]: nn.Linear(7 -> 2), given input float64 (5, 3)"
    ]


def test_an_error_with_data_keeps_it():
    class Lookup(nn.Module):
        def updateOutput(self, input):
            return {}["key"]

    with pytest.raises(KeyError) as caught:
        chain(chain(Lookup())).forward([X])
    assert caught.value.args == ("key",)
    assert caught.value.__notes__ == [
        "in nn.Sequential.modules[0].modules[0]: nn.Lookup, given input [float64 (5, 3)]"
    ]


def test_the_wrong_dtype_gets_advice():
    with pytest.raises(TypeError, match=r"input.astype\(np.float32\), or call double\(\)"):
        mlp().float().forward(X)
    with pytest.raises(TypeError, match=r"input.astype\(np.float64\), or call float\(\)"):
        mlp().forward(X.astype(np.float32))


def test_the_manuals_example(capsys):
    page = (ROOT / "docs/nn.md").read_text(encoding="utf-8")
    exec(page.partition("```python")[2].partition("```")[0], {})
    assert capsys.readouterr().out == "[0 1 1 0]\n"


def test_what_is_absent_says_what_to_use():
    assert not hasattr(nn.Tanh(), "cuda")
    with pytest.raises(AttributeError, match=r"call float\(\)"):
        nn.Tanh().cuda()
    with pytest.raises(AttributeError, match=r"is thnn\.t7\.legacy\.InstanceNormalization"):
        nn.InstanceNormalization(3)
