"""Classes that thnn does not know, and how users make it know them."""

import pickle

import numpy as np
import pytest

from tests.t7.stored import load_stored, record
from tests.torch7 import as_stored, dumps, loads
from thnn import nn, t7
from thnn.t7 import _registry

GRID = np.arange(6.0).reshape(2, 3)


@pytest.fixture(autouse=True)
def own_registry(monkeypatch):
    monkeypatch.setattr(_registry, "BY_NAME", dict(_registry.BY_NAME))
    monkeypatch.setattr(_registry, "BY_CLASS", dict(_registry.BY_CLASS))


class Flip(nn.Module):
    def __init__(self):
        raise AssertionError("loading calls no constructor")

    def updateOutput(self, input):
        self.output = np.flip(input, self.axis) * self.gain
        return self.output


def test_an_unknown_layer_names_itself_its_place_and_the_remedy():
    inner = record("nn.Sequential", modules=[nn.Tanh(), record("Flip", axis=2)])
    model = load_stored("nn.Sequential", modules=[inner])
    assert (model.get(0).get(1).typename, model.get(0).get(1).axis) == ("Flip", 2)
    message = r"(?s)thnn\.t7\.register\('Flip', .*nn\.Sequential\.modules\[0\]\.modules\[1\]"
    with pytest.raises(NotImplementedError, match=message):
        model.forward(GRID)


def test_an_unknown_criterion_fails_likewise():
    with pytest.raises(NotImplementedError, match=r"nn\.ArtisticCriterion is not a class"):
        load_stored("nn.ArtisticCriterion").forward(GRID, GRID)


def test_an_unknown_layer_loses_no_field():
    fields = {"type": "max", "modules": {"left": 1}, "hook": t7.LuaFunction(b"code"), 7: "seven"}
    layer = loads(dumps(loads(dumps(t7.UnknownObject("nn.Odd", 3, fields | {"weight": 0.5})))))
    assert [layer.fields[name] for name in ("type", "modules", 7)] == ["max", {"left": 1}, "seven"]
    assert (layer.fields["hook"].bytecode, layer.weight) == (b"code", 0.5)
    assert (layer.type(), layer.parameters()) == ("torch.DoubleTensor", ([], []))
    assert pickle.loads(pickle.dumps(layer)).fields["type"] == "max"
    assert as_stored(dumps(layer)).version == 3


def test_a_registered_class_runs_and_is_saved():
    assert t7.register("my.Flip", Flip, one_based=["axis"]) is Flip is t7.find_class("my.Flip")
    layer = load_stored("my.Flip", axis=2, gain=10, updateOutput="hidden")
    assert layer.forward(GRID).tolist() == [[20, 10, 0], [50, 40, 30]]
    stored = as_stored(dumps(layer))
    assert (stored.name, stored.body.get("axis")) == ("my.Flip", 2)


def test_namesakes_are_told_apart_by_their_fields():
    def prepare(fields):
        fields.update(axis=len(fields.pop("sizes")), gain=1)

    t7.register("nn.LSTM", when=lambda fields: fields.get("sizes") is ..., prepare=prepare)(Flip)
    assert load_stored("nn.LSTM", sizes=[5]).forward(GRID).tolist() == [[2, 1, 0], [5, 4, 3]]
    assert type(load_stored("nn.LSTM", input_dim=1, hidden_dim=1)).__name__ == "LSTM"
    assert type(load_stored("nn.LSTM", sizes=1)) is t7.UnknownModule


def test_the_rules_for_fields_go_by_descent_and_not_by_name():
    t7.register("my.Slice", type("Slice", (nn.Narrow,), {}))
    t7.register("my.Narrow", type("Narrow", (nn.Module,), {}))
    assert load_stored("my.Slice", dimension=2, index=3).forward(GRID).tolist() == [[2], [5]]
    assert load_stored("my.Narrow", dimension=2).dimension == 2


def test_wrong_arguments():
    with pytest.raises(TypeError, match="expected a stored name"):
        t7.register(Flip)
    with pytest.raises(TypeError, match=r"expected a subclass of nn\.Module"):
        t7.register("my.Table", dict)
    with pytest.raises(TypeError, match="when is 'axis', expected a function"):
        t7.register("my.Flip", Flip, when="axis")
    with pytest.raises(KeyError, match=r"no class is registered for 'my\.Flip'"):
        t7.find_class("my.Flip")
