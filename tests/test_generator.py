"""Torch7's random stream."""

import copy
import json
import pickle

import numpy as np
import pytest

import thnn
from tests.support import ROOT
from thnn import t7

RECORDED = json.loads((ROOT / "tests/recorded/optim.json").read_text())
CASES = [case for case in RECORDED["cases"] if case["kind"] == "random"]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_gives_torch7s_numbers(case, isa):
    generator = thnn.Generator(case["seed"])
    for draw in case["draws"]:
        got = getattr(generator, draw["call"])(*draw["args"])
        assert np.shape(got) == np.shape(draw["value"])
        np.testing.assert_allclose(got, draw["value"], rtol=case["tol"], atol=case["tol"])


@pytest.mark.parametrize("method", ["uniform", "normal", "bernoulli"])
def test_dtype_and_batching_do_not_change_the_stream(method):
    double, single, singly = (getattr(thnn.Generator(5), method) for _ in range(3))
    expected = double(size=1501)
    assert np.array_equal(single(size=1501, dtype=np.float32), expected.astype(np.float32))
    assert [singly() for _ in expected] == expected.tolist()


def test_manual_seed_restarts_the_default_stream_and_drops_the_spare_normal():
    thnn.default_generator.normal()
    thnn.manual_seed(2**32 + 7)
    assert thnn.default_generator.normal() == thnn.Generator(7).normal()


def test_unseeded_generators_differ():
    assert len({thnn.Generator().random() for _ in range(4)}) > 1


@pytest.mark.parametrize("duplicate", [copy.copy, lambda g: pickle.loads(pickle.dumps(g))])
def test_a_copy_goes_on_from_the_same_place(duplicate):
    generator = thnn.Generator(3)
    generator.normal(size=701)
    twin = duplicate(generator)
    assert np.array_equal(twin.normal(size=700), generator.normal(size=700))


def test_a_subclass_that_skips_init_is_still_seeded():
    class Careless(thnn.Generator):
        def __init__(self):
            pass

    generator = Careless()
    assert len({generator.random() for _ in range(4)}) > 1


@pytest.mark.parametrize(
    ("draw", "error"),
    [
        (lambda g: g.bernoulli(1.5), ValueError),
        (lambda g: g.bernoulli(np.nan), ValueError),
        (lambda g: g.normal(0, -1), ValueError),
        (lambda g: g.uniform(size=-1), ValueError),
        (lambda g: g.uniform(size=2, dtype=np.int64), TypeError),
        (lambda g: g.randperm(-1), ValueError),
        (lambda g: g.randperm(2.0), TypeError),
        (lambda g: g.manual_seed("1"), TypeError),
    ],
)
def test_a_refused_draw_consumes_nothing(draw, error):
    generator = thnn.Generator(1)
    with pytest.raises(error):
        draw(generator)
    assert generator.random() == thnn.Generator(1).random()


@pytest.mark.parametrize("case", t7.load(ROOT / "tests/recorded/draws.t7"), ids=lambda c: c["name"])
def test_integers_and_categories_are_torch7s(case):
    generator = thnn.Generator(case["seed"])
    if case["name"] == "random":
        assert [generator.random(*case["args"]) for _ in case["result"]] == case["result"]
    else:
        drawn = generator.multinomial(*case["args"])
        np.testing.assert_array_equal(drawn, case["result"], strict=True)
    assert generator.random() == case["next"]


def test_tiny_weights_are_drawn_once_the_large_are_gone_and_the_weights_stay():
    weights = np.array([1e-40, 0, 1, 1e-20])
    assert thnn.Generator(1).multinomial(weights, 3).tolist() == [2, 3, 0]
    assert weights.tolist() == [1e-40, 0, 1, 1e-20]


@pytest.mark.parametrize(
    ("method", "args", "cause"),
    [
        ("random", (3, 2), "no integer from 3 to 2"),
        ("random", (0,), "no integer from 1 to 0"),
        ("multinomial", ([1, -1, 1], 1), "0 or more"),
        ("multinomial", ([1, np.nan], 1), "finite"),
        ("multinomial", ([1e308, 1e308], 1), "finite"),
        ("multinomial", ([[1, 1], [0, 0]], 1, True), "0 of the weights"),
        ("multinomial", ([], 1), "0 of the weights"),
        ("multinomial", ([1, 0, 1], 3), "at least 3 to draw without replacement"),
        ("multinomial", ([[[1]]], 1), "1 or 2 axes"),
        ("multinomial", ([1], -1), "n is -1"),
    ],
)
def test_an_impossible_draw_is_refused_and_uses_up_nothing(method, args, cause):
    generator = thnn.Generator(1)
    with pytest.raises(ValueError, match=cause):
        getattr(generator, method)(*args)
    assert generator.random() == thnn.Generator(1).random()
