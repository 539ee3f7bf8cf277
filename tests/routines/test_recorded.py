"""Every routine against the values recorded from the original THNN."""

import numpy as np
import pytest

import thnn
from tests.routines.harness import LAYOUTS, ROUTINES, call_once
from tests.routines.recorded import CALLS, SIGNATURES
from tests.support import assert_close

C_TYPES = {"int": "int64_t", "float": "double", "bool": "bool", "generator": "thnn_generator"}


def expected_type(spec):
    if spec["kind"] in C_TYPES:
        return C_TYPES[spec["kind"]]
    if spec["role"] == "scratch" or spec.get("unused"):
        return "thnn_unused"
    return "thnn_inplace" if "inout_if" in spec else f"thnn_{spec['role']}"


@pytest.mark.parametrize("name", CALLS)
def test_signature_is_the_original(name):
    declared = [(a.c_name, a.ctype, a.optional) for a in ROUTINES[name].arguments]
    assert declared == [
        (
            spec["name"],
            expected_type(spec),
            spec["optional"] or expected_type(spec) == "thnn_unused",
        )
        for spec in SIGNATURES[name]
    ]


def check_noise(call, results, dtype):
    x, noise = call.given["input"].astype(dtype), results["noise"]
    generator = thnn.Generator(call.given["generator"])
    expected = np.ones(x.shape)
    expected[x <= 0] = generator.uniform(call.given["lower"], call.given["upper"], np.sum(x <= 0))
    assert_close(noise, expected)
    assert_close(results["output"], x * expected)


@pytest.mark.parametrize("name", CALLS)
def test_results_are_the_recorded_ones(name, isa, dtype):
    valid = [call for call in CALLS[name] if not call.raises]
    assert valid
    for number, call in enumerate(valid):
        resized = call_once(name, call.given, dtype)
        strided = call_once(name, call.given, dtype, np.roll(LAYOUTS, number), resized)
        for results in (resized, strided):
            if call.random:
                check_noise(call, results, dtype)
            for key, value in call.expected.items():
                assert_close(results[key], value, f"{call.case}: {key}")


@pytest.mark.parametrize("name", [name for name in CALLS if any(c.raises for c in CALLS[name])])
def test_recorded_bad_calls_are_refused(name, dtype):
    for call in CALLS[name]:
        if call.raises:
            with pytest.raises((TypeError, ValueError, IndexError), match=f"^{name}: "):
                call_once(name, call.given, dtype)
