"""The recorded cases, as each host would make their calls."""

import ctypes
import re

import numpy as np
import pytest

from tests.routines.recorded import CALLS, SIGNATURES
from tests.support import assert_close
from tests.th.host import Host, HostError, Tensor

LATER = re.compile("Im2Col|Col2Im|Temporal(UpSampling|Re)|Volumetric(Adaptive|GridSampler)")
OLDER = [name for name in CALLS if not LATER.match(name)]
FROM_ONE = {
    **dict.fromkeys(("ClassNLL", "SpatialClassNLL", "MultiMargin", "MultiLabelMargin"), "target"),
    **dict.fromkeys(("SpatialConvolutionMap", "SpatialFullConvolutionMap"), "connTable"),
    **dict.fromkeys(
        ("SpatialMax", "SpatialDilatedMax", "SpatialFractional", "VolumetricFractional"), "indices"
    ),
    "LookupTable": "input idx paddingValue",
    "ClassNLLCriterion": "ignore_index",
    "GatedLinear": "dim",
}


def for_aten(name, values, expected):
    """Change a call's arguments and results into the host's, and tell whether it has that call."""
    for key in {"input", "lastInput"} & values.keys() if name.startswith("SparseLinear") else ():
        columns = values[key].shape[-1]
        values[key] = values[key] + (np.arange(columns) < columns - 1)
    return not values.get("eps") or name != "Sqrt_updateOutput"


def insert(values, before, **added):
    items = list(values.items())
    at = list(values).index(before) if before else len(items)
    values.clear()
    values.update([*items[:at], *added.items(), *items[at:]])


def for_torch7(name, values, expected):
    module, routine = name.split("_")
    if module == "GatedLinear":
        values["dim"] %= values["input"].ndim
    for key in {
        key for prefix in FROM_ONE if name.startswith(prefix) for key in FROM_ONE[prefix].split()
    }:
        for table in (table for table in (values, expected) if table.get(key) is not None):
            table[key] = table[key] + 1
    if "reduce" in values:
        factor = values.pop("gradOutput", None)
        if not values.pop("reduce") or (factor is not None and factor.size != 1):
            return False
        if factor is not None:
            expected["gradInput"] = expected["gradInput"] / factor
    if module == "SpatialClassNLLCriterion" and values.pop("ignore_index") + 1 in values["target"]:
        return False
    if module.endswith("SoftMax"):
        rank = expected[next(iter(expected))].ndim
        return values.pop("dim") % rank == (rank + 1) % 2
    if module in ("Sigmoid", "Tanh", "ELU") and routine == "updateGradInput":
        insert(values, "gradOutput", input=None)
        values |= {"inplace": False} if module == "ELU" else {}
    if module == "PReLU":
        buffers = dict.fromkeys(["buffer", "buffer2"] * ("scale" in values))
        insert(values, "scale" * bool(buffers), **buffers, nOutputPlane=values["weight"].size)
    if module == "VolumetricConvolutionMM" and routine != "updateGradInput":
        del values["fgradInput"]
    if module.startswith("VolumetricFull"):
        del values["kT"], values["kW"], values["kH"]
        if values.get("gradWeight", 0) is None:
            return False
    if module == "SpatialDepthWiseConvolution":
        for table in values, expected:
            table |= {k: x.reshape(len(x), -1) for k, x in table.items() if k.endswith("eight")}
    if (module == "ELU" and values.pop("scale") != 1) or values.pop("padding_mode", 0):
        return False
    return for_aten(name, values, expected)


def perform(host, name, values, kinds, dtype):
    def passed(key, value):
        kind = kinds.get(key)
        if kind in ("tensor", "index_tensor") and value is not None:
            return host.tensor(value, np.int64 if kind == "index_tensor" else dtype)
        if kind == "generator":
            return ctypes.byref(ctypes.c_int())
        return float(value) if kind == "float" else value

    arguments = {key: passed(key, value) for key, value in values.items()}
    host(name, *arguments.values(), dtype=dtype)
    return {key: x.array for key, x in arguments.items() if isinstance(x, Tensor)}


def calls_of(name, raises):
    """Yield every argument by name, and the results. An output that is absent starts empty."""
    for call in CALLS[name]:
        keys = [spec["name"] + "_" * ("python_keyword" in spec) for spec in SIGNATURES[name]]
        values = {key: call.given.get(key, np.empty(0)) for key in keys}
        hollow = any(
            isinstance(x, np.ndarray) and x.ndim > 1 and not x.size for x in values.values()
        )
        if call.raises == raises and not call.random and not hollow:  # TH has no empty batch
            kinds = {key: spec["kind"] for key, spec in zip(keys, SIGNATURES[name], strict=True)}
            yield values, dict(call.expected), kinds


@pytest.mark.parametrize(
    ("host", "name"),
    [
        *(("aten", name) for name in CALLS),
        *(("torch7", name) for name in OLDER if "AdaptiveMax" not in name),
    ],
)
def test_results(th, host, name, dtype):
    made = 0
    for values, expected, kinds in calls_of(name, raises=False):
        if (for_aten if host == "aten" else for_torch7)(name, values, expected):
            results, made = perform(Host(host, th), name, values, kinds, dtype), made + 1
            for key, value in expected.items():
                assert_close(results[key], value, key)
    assert made


@pytest.mark.parametrize("name", [name for name in CALLS if any(calls_of(name, raises=True))])
def test_bad_calls(aten, name):
    for values, expected, kinds in calls_of(name, raises=True):
        for_aten(name, values, expected)
        with pytest.raises(HostError, match=f"^{name}: "):
            perform(aten, name, values, kinds, np.float64)
