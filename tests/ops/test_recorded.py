"""The ops give the results and gradients that were recorded from MXNet and PyTorch."""

import builtins
import json

import numpy as np
import pytest

from tests.support import ROOT
from thnn import ops
from thnn.autograd import vjp

FOLDER = ROOT / "tests" / "recorded" / "ops"
CASES = json.loads((FOLDER / "cases.json").read_text("utf-8"))["cases"]
with np.load(FOLDER / "cases.npz") as stored:
    ARRAYS = dict(stored)

TOLERANCES = {"float64": 1e-9, "float32": 1e-4}


def cases(condition):
    chosen = [case for case in CASES if condition(case)]
    return pytest.mark.parametrize("case", chosen, ids=[case["id"] for case in chosen])


def is_repeatable(case):
    return "output" in case and not case.get("random")


def listed(value):
    return list(value) if isinstance(value, list | tuple) else [value]


def load(case, entry, dtype):
    if not isinstance(entry, str):
        return entry
    array = ARRAYS[entry].astype(dtype if ARRAYS[entry].dtype.kind == "f" else ARRAYS[entry].dtype)
    return np.stack([array, array], axis=-1)[..., 0] if case.get("strided") else array


def inputs_of(case, dtype):
    return [load(case, entry, dtype) for entry in case["inputs"]]


def attributes_of(case):
    return {k: tuple(v) if isinstance(v, list) else v for k, v in case["attrs"].items()}


def call(case, inputs):
    return getattr(ops, case["op"])(*inputs, **attributes_of(case))


def assert_recorded(case, actual, key, dtype, expected_dtype=None):
    tolerance = (TOLERANCES | case.get("tolerance", {}))[np.dtype(dtype).name]
    assert type(actual) is np.ndarray
    assert (actual.shape, actual.dtype) == (ARRAYS[key].shape, np.dtype(expected_dtype or dtype))
    np.testing.assert_allclose(
        actual.astype(float), ARRAYS[key].astype(float), rtol=tolerance, atol=tolerance
    )


def assert_outcome(case, result, inputs, dtype):
    assert isinstance(result, tuple) == isinstance(case["output"], list)
    for output, key in zip(listed(result), listed(case["output"]), strict=True):
        assert_recorded(case, output, key, dtype, case.get("output_dtype"))
    updates = case.get("updated", [None] * len(inputs))
    for array, original, update in zip(inputs, inputs_of(case, dtype), updates, strict=True):
        if update is None:
            np.testing.assert_array_equal(array, original)
        else:
            assert_recorded(case, array, update, dtype)


@cases(is_repeatable)
def test_output(case, dtype):
    inputs = inputs_of(case, dtype)
    result = call(case, inputs)
    assert_outcome(case, result, inputs, dtype)
    assert any(result is array for array in inputs) == (case["op"] == "copyto")


@cases(lambda case: is_repeatable(case) and "gradients" in case)
def test_gradients(case, dtype):
    inputs = inputs_of(case, dtype)
    wanted = {i: inputs[i] for i, key in enumerate(case["gradients"]) if key is not None}
    result, pullback = vjp(
        lambda traced: call(case, (dict(enumerate(inputs)) | traced).values()), wanted
    )
    seeds = [
        load(case, key, case.get("output_dtype", dtype)) for key in listed(case["grad_output"])
    ]
    for seed in seeds:
        if seed is not None:
            seed.flags.writeable = False
    (gradients,) = pullback(seeds if isinstance(result, tuple) else seeds[0])
    assert_outcome(case, result, inputs, dtype)
    for position, gradient in gradients.items():
        assert_recorded(case, gradient, case["gradients"][position], dtype)


@cases(lambda case: case.get("random"))
def test_dropout_scales_what_it_keeps_and_reuses_its_mask(case, dtype):
    (x,), p = inputs_of(case, dtype), case["attrs"]["p"]
    dy, tolerance = load(case, case["grad_output"], dtype), TOLERANCES[np.dtype(dtype).name]
    y, pullback = vjp(lambda x: call(case, [x]), x)
    kept = y != 0
    assert abs(kept.mean() - (1 - p)) < 6 * np.sqrt(p * (1 - p) / x.size)
    np.testing.assert_allclose(y, kept * x / (1 - p), rtol=tolerance)
    np.testing.assert_allclose(pullback(dy)[0], kept * dy / (1 - p), rtol=tolerance)
    assert not np.array_equal(call(case, [x]), y)


@cases(lambda case: "raises" in case)
def test_refusal(case, dtype):
    with pytest.raises(getattr(builtins, case["raises"]), match=f"^{case['op']}: "):
        call(case, inputs_of(case, dtype))


def ruled_shape(case):
    op = getattr(ops, case["op"])
    arrays, attributes = op._bind(tuple(inputs_of(case, float)), attributes_of(case))
    return op._shape([None if array is None else np.shape(array) for array in arrays], attributes)


@cases(lambda case: "output" in case and case["op"] != "copyto")  # which is not for symbols
def test_the_shape_rule_gives_the_shape(case):
    shapes = [ARRAYS[key].shape for key in listed(case["output"])]
    assert ruled_shape(case) == (shapes if isinstance(case["output"], list) else shapes[0])


@cases(lambda case: case.get("raises") == "ValueError")
def test_the_shape_rule_refuses_without_data(case):
    with pytest.raises(ValueError, match=f"^{case['op']}: "):
        ruled_shape(case)
