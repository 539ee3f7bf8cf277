"""Files that Torch7 wrote load as it meant them, and again after saving."""

import functools
import operator

import numpy as np
import pytest

from tests.torch7 import assert_same, cases, dumps, evaluate, loads
from thnn import t7

CASES = cases("format")


def of_kind(kind):
    return pytest.mark.parametrize("name", [n for n, case in CASES.items() if case["kind"] == kind])


@pytest.fixture(params=["loaded", "binary", "ascii"])
def value(request, name):
    value = t7.load(CASES[name]["path"])
    return value if request.param == "loaded" else loads(dumps(value, request.param))


def assert_described(got, description, root):
    match description:
        case list():
            assert type(got) is list
            for pair in zip(got, description, strict=True):
                assert_described(*pair, root)
        case {"dict": pairs}:
            assert sorted(map(repr, got)) == sorted(repr(evaluate(key)) for key, _ in pairs)
            for key, item in pairs:
                assert_described(got[evaluate(key)], item, root)
        case {"array": _}:
            np.testing.assert_array_equal(got, evaluate(description), strict=True)
            assert got.flags.writeable
        case {"same": path}:
            assert got is functools.reduce(operator.getitem, path, root)
        case {"about": number}:
            assert got == number
        case {"placeholder": "function"}:
            with pytest.raises(NotImplementedError, match="Lua function"):
                got(1)
        case {"placeholder": name}:
            assert got.typename == name
        case _:
            assert repr(got) == repr(evaluate(description))


@of_kind("value")
def test_values(name, value):
    case = CASES[name]
    assert_described(value, case["expect"], value)
    assert all(np.shares_memory(value[i], value[j]) for i, j in case.get("shares", ()))
    assert not any(np.shares_memory(value[i], value[j]) for i, j in case.get("apart", ()))


@of_kind("deep")
def test_deep_nesting(name, value):
    for _ in range(CASES[name]["depth"]):
        (value,) = value
    assert value == []


@of_kind("network")
def test_networks(name, value):
    case = CASES[name]
    model, input = value[case["key"]] if "key" in case else value, evaluate(case["input"])
    assert_same(model.forward(input), evaluate(case["output"]), case["tol"])
    gradInput = model.backward(input, evaluate(case["gradOutput"]))
    assert_same(gradInput, evaluate(case["gradInput"]), case["tol"])


@of_kind("error")
def test_damaged_files(name):
    with pytest.raises(t7.FormatError, match=f"{name}.t7: the file is cut off"):
        t7.load(CASES[name]["path"])


@pytest.mark.parametrize("name", [name for name in CASES if name.startswith(("bare_", "deep"))])
def test_saving_gives_the_very_bytes_of_torch7(name):
    data = CASES[name]["path"].read_bytes()
    assert dumps(loads(data), "ascii" if data[1:2] == b"\n" else "binary") == data
