"""Each class computes the same frozen as unfrozen."""

from functools import cache

import numpy as np
import pytest

import thnn
from tests.torch7 import assert_same, cases
from thnn import nn, t7
from thnn.nn._lowering import is_opaque, lower
from thnn.nn._lowering._nest import mapped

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


def opaque_steps(model, input):
    return [step for step in lower(model, input).graph.steps if is_opaque(step)]


@pytest.mark.parametrize("name", CASES)
def test_recorded_cases(name):
    case = CASES[name]
    data = stored(case["path"])[case["index"]]
    model, input, kind = data["module"], data["input"], name.partition("/")[0]
    if any(isinstance(module, t7.UnknownModule) for module in model.listModules()):
        with pytest.raises(NotImplementedError, match="not a class of thnn"):
            nn.freeze(model, input)
        return
    # Planning on other numbers shows that nothing of the example stays in the graph.
    frozen = nn.freeze(model, input if kind in OPAQUE else mapped(np.zeros_like, input))
    thnn.manual_seed(0)
    output = frozen(input)
    if kind not in OPAQUE and "stochastic" not in name:
        assert not opaque_steps(model, input)
    model.evaluate()
    thnn.manual_seed(0)
    assert_same(output, model.forward(input), max(case["tol"], 1e-10))
