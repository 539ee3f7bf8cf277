"""Each class computes the same frozen as unfrozen."""

import itertools
from functools import cache

import numpy as np
import pytest

import thnn
from tests.activations import ACTIVATIONS
from tests.nn.lowering import opaque_steps
from tests.nn.test_derived import DERIVED
from tests.support import signed
from tests.torch7 import assert_same, cases
from thnn import nn, t7
from thnn._tree import mapped
from thnn.nn._compile._registry import RULES

CASES = {
    name: case
    for name, case in cases("modules", "models").items()
    if "kind" not in case and not case.get("criterion")
}

# Random, sparse, sorting, of a shape that depends on the data, or there for a side effect.
OPAQUE = {
    *("SpatialFractionalMaxPooling", "VolumetricFractionalMaxPooling"),
    *("SparseLinear", "IndexLinear", "TemporalDynamicKMaxPooling", "MaskedSelect"),
    *("NaN", "Profile", "PrintSize", "ModuleFromCriterion", "CriterionTable"),
}

stored = cache(t7.load)


def recorded(case):
    return stored(case["path"])[case["index"]]


@pytest.mark.parametrize("name", CASES)
def test_recorded_cases(name):
    case = CASES[name]
    data = recorded(case)
    model, input, kind = data["module"], data["input"], name.partition("/")[0]
    # Planning on other numbers shows that nothing of the example stays in the graph.
    frozen = nn.freeze(model, input if kind in OPAQUE else mapped(np.zeros_like, input))
    thnn.manual_seed(0)
    output = frozen(input)
    if kind not in OPAQUE and "stochastic" not in name:
        assert not opaque_steps(model, input)
    model.evaluate()
    thnn.manual_seed(0)
    assert_same(output, model.forward(input), max(case["tol"], 1e-10))


def test_every_class_has_a_rule_or_a_reason():
    classes = (cls for cls in map(vars(nn).get, nn.__all__) if isinstance(cls, type))
    missing = {cls.__name__ for cls in classes if issubclass(cls, nn.Module) and cls not in RULES}
    assert missing == OPAQUE | {"Module", "Container"}
    tested = {type(m) for case in CASES.values() for m in recorded(case)["module"].listModules()}
    tested |= {type(each.module()) for each in ACTIVATIONS}
    tested |= {type(make()) for make, *_ in DERIVED.values()}
    assert {cls for cls in RULES if cls.__module__ == "thnn.nn"} - tested == {nn.JustTable}


def test_just_table_which_has_no_recorded_case():
    model, x = nn.JustTable(), np.arange(3.0)
    assert not opaque_steps(model, x)
    assert_same(nn.freeze(model, np.zeros(3))(x), [x], 0)


def assert_lowered(model, input):
    assert not opaque_steps(model, input)
    assert_same(nn.freeze(model, input)(input), model.forward(input), 1e-10)


@pytest.mark.parametrize("kind", ["SpatialMaxPooling", "SpatialAveragePooling"])
@pytest.mark.parametrize(("kernel", "stride", "pad"), [(2, 2, 1), (3, 3, 1), (1, 3, 0), (3, 2, 1)])
def test_pooling_that_rounds_up_on_some_axes_only(kind, kernel, stride, pad):
    layer = getattr(nn, kind)(kernel, 3, stride, 2, pad, 0).ceil()
    for height, width, counted in itertools.product((5, 6), (4, 5, 6), (False, True)):
        layer.count_include_pad = counted
        assert_lowered(layer, signed(0, 2, height, width))


@pytest.mark.parametrize("kind", ["CMaxTable", "CMinTable"])
def test_nan_wins_in_a_choice(kind):
    assert_lowered(getattr(nn, kind)(), [np.array([np.nan, 1, 2]), np.array([0, np.nan, 3])])


def test_dtypes_change_where_the_model_changes_them():
    inner = nn.DontCast(nn.Linear(3, 3), True)
    model = nn.Sequential().add(nn.Convert()).add(inner).add(nn.AddConstant(np.ones(3))).float()
    assert_lowered(model, np.arange(6, dtype=np.uint8).reshape(2, 3))
