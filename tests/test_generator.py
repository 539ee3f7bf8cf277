"""Torch7's random stream."""

import copy
import json
import pickle

import numpy as np
import pytest

import thnn
from tests.support import ROOT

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
