"""Scopes give the specified names, and symbols note op calls."""

import re
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import thnn
from thnn import layers as L
from thnn import ops
from thnn.graph import compile


@pytest.fixture
def x():
    return L.variable("x")


def fc(x):
    return L.fully_connected(x, num_hidden=4)


def check(symbol, name, *suffixes):
    """The symbol has this name, and its newest variables have it as their prefix."""
    assert symbol.name == name
    arguments = symbol.list_arguments()
    assert arguments[len(arguments) - len(suffixes) :] == [f"{name}.{s}" for s in suffixes]
    return symbol


def is_uuid(text):
    return str(uuid.UUID(text, version=4)) == text


def test_nested_sequential_scopes(x):
    with L.sequential("net"):
        h = check(fc(x), "net.0", "weight", "bias")
        h = check(ops.relu(h), "net.1")
        with L.sequential("block"):
            h = check(L.batchnorm(h), "net.block.0", "gamma", "beta", "running_mean", "running_var")
            h = check(fc(h), "net.block.1", "weight", "bias")
        h = check(fc(h), "net.2", "weight", "bias")
        with L.sequential():
            h = check(fc(h), "net.0", "weight", "bias")
    with pytest.raises(ValueError, match=r"two distinct variables have the name 'net\.0\.weight'"):
        compile(h, {"x": (2, 3)})


def test_named_supplies_the_next_name(x):
    with L.sequential("net"):
        with L.named("head"):
            check(L.variable("label"), "net.label")
            h = check(fc(x), "net.head", "weight", "bias")
        with L.named("unused"), L.sequential("tail"):
            h = check(fc(h), "net.tail.0", "weight", "bias")
        check(fc(h), "net.0", "weight", "bias")


def test_named_used_twice(x):
    with L.named("out"):
        h = check(fc(x), "out", "weight", "bias")
        with pytest.raises(ValueError, match="'out' has been used"):
            ops.relu(h)


def test_unique(x):
    with L.unique("enc"):
        h, other = fc(x), fc(x)
        assert is_uuid(h.name.removeprefix("enc."))
        assert h.name != other.name
        assert h.list_arguments() == ["x", f"{h.name}.weight", f"{h.name}.bias"]
        with L.named("proj"):
            check(fc(h), "enc.proj", "weight", "bias")


def test_a_shared_layer(x):
    with L.sequential("net"):
        tied = L.fully_connected_shared(num_hidden=4)
        a = check(tied(x), "net.1")
        with L.sequential("other"):
            b = check(tied(x), "net.other.0")
        check(fc(a), "net.2", "weight", "bias")
    assert (a + b).list_arguments() == a.list_arguments() == ["x", "net.0.weight", "net.0.bias"]


def test_constant():
    with L.sequential("net"):
        c = check(L.constant((2,), [1, 2]), "net.0.sg")
        with L.named("scale"):
            s = check(L.constant((1,), [3]), "net.scale.sg")
        h = check(ops.multiply(c, s), "net.1")
    assert h.list_arguments() == ["net.0", "net.scale"]
    program = compile(h)
    assert program.forward().tolist() == [3, 6]
    assert (list(program.parameters), list(program.state)) == ([], ["net.0", "net.scale"])


def test_convolutions_and_no_bias(x):
    with L.sequential():
        h = L.convolution(x, kernel=(3, 3), num_filter=2, no_bias=True)
        tied = L.convolution_shared(kernel=(1, 1), num_filter=2)
        h = L.fully_connected(tied(tied(h)), num_hidden=2, no_bias=True)
    assert h.list_arguments() == ["x", "0.weight", "1.weight", "1.bias", "4.weight"]


def test_drawing_and_qualifying():
    letters = iter("ab")
    with L.sequential("net"), L.subscope("sub", lambda: next(letters)), L.subscope_next_name():
        assert L.get_name_prefixed() == "net.sub.a"
        assert is_uuid(L.get_next_name())
        with L.subscope_named("deep"), L.sequential():
            assert L.get_name_prefixed("w") == "net.sub.a.deep.w"
            assert (L.get_next_name(), L.get_next_name_prefixed()) == ("0", "net.sub.a.deep.1")
    assert list(letters) == ["b"]


def test_an_empty_stack_serves_only_variables_and_plain_ops(x):
    assert is_uuid(ops.relu(x).name)
    assert L.get_name_prefixed() == ""
    for draw in L.get_next_name, lambda: fc(x), lambda: L.constant((1,), [1]):
        with pytest.raises(ValueError, match="no scope is open"):
            draw()


def test_what_draws_and_what_does_not(x):
    with L.sequential():
        ops.relu(np.ones(2))
        L.parameter("w", [1, 2])
        with pytest.raises(TypeError, match="concatenate: missing a required argument: 'dim'"):
            ops.concatenate(x, x)
        losses = ops.sigmoid_bce(x, x), ops.softmax_ce(x, x)
        parts = ops.split(x, sections=2)
        assert [y.name for y in (*losses, *parts, 1 - x)] == ["0", "1", "2[0]", "2[1]", "3"]


def test_the_dump_shows_the_innermost_first_and_draws_nothing():
    with L.unique("a"), L.sequential("b"):
        L.get_next_name()
        with L.named("c"):
            dump = L.dump_current_scope()
            assert dump == "[(None, 'c' once, unused), ('b', counter at 1), ('a', UUIDs)]"
            assert L.get_next_name() == "c"
        assert L.get_next_name() == "1"


def test_leaving_restores_the_stack():
    with L.sequential("net"):
        with pytest.raises(ZeroDivisionError), L.run_layer_builder(), L.sequential("apart"):
            L.get_name_prefixed(str(1 / 0))
        with L.run_layer_builder():
            assert L.get_name_prefixed("x") == "x"
        assert L.get_next_name_prefixed() == "net.0"
    assert L.dump_current_scope() == "[]"


def test_each_thread_has_its_own_stack():
    barrier = threading.Barrier(2, timeout=60)

    def build(prefix):
        with L.sequential(prefix):
            barrier.wait()
            name = L.get_next_name_prefixed()
            barrier.wait()
            return name

    with L.sequential("main"), ThreadPoolExecutor(2) as executor:
        assert list(executor.map(build, "ab")) == ["a.0", "b.0"]


def test_a_symbol_prints_as_a_table(x):
    with L.sequential("net"):
        y = ops.softmax(fc(x) * np.ones(4) + 2, axis=1)
    assert repr(y) == "<symbol net.3>"
    assert str(y).splitlines() == [
        "name          kind             arguments",
        "x             input",
        "net.0.weight  parameter",
        "net.0.bias    parameter",
        "net.0         fully_connected  x, net.0.weight, net.0.bias",
        "net.1         multiply         net.0, array(4,)",
        "net.2         add              net.1, 2",
        "net.3         softmax          net.2, axis=1",
    ]


def test_later_changes_to_arguments_go_unnoticed(x):
    scale, shape = np.ones(4), [2, 2]
    y = ops.reshape(x * scale, shape=shape)
    scale[:], shape[:] = 5, [4]
    assert compile(y, {"x": (4,)}).forward(x=[1, 2, 3, 4]).tolist() == [[1, 2], [3, 4]]


def test_a_typed_tensor_is_a_constant(x):
    y = ops.multiply(thnn.static.Tensor[2](np.array([1.0, 2.0])), x)
    assert compile(y, {"x": (2,)}).forward(x=[3, 4]).tolist() == [3, 8]


@pytest.mark.parametrize(
    "use", [bool, float, list, np.asarray, lambda x: ops.copyto(np.ones(2), x)]
)
def test_a_symbol_has_no_values(x, use):
    with pytest.raises(TypeError, match="the symbol x has no values"):
        use(x)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: L.variable(3), TypeError, "name is 3, expected a string"),
        (lambda x: L.variable(""), ValueError, "name is ''"),
        (lambda x: L.sequential(3).__enter__(), TypeError, "the prefix is 3"),
        (lambda x: L.subscope("a", "b").__enter__(), TypeError, "namer is 'b'"),
        (lambda x: L.constant((2, 2), [1, 2, 3]), ValueError, "3 elements, expected 4"),
        (lambda x: L.parameter("w", "one"), TypeError, "got str"),
        (lambda x: L.fully_connected(x, num_hidden=0), ValueError, "num_hidden is 0"),
        (lambda x: L.convolution(x, kernel=(), num_filter=2), ValueError, "kernel is ()"),
        (
            lambda x: L.convolution(x, kernel=3, num_filter=3, num_group=2),
            ValueError,
            "num_filter is 3, expected a multiple of 2",
        ),
        (lambda x: L.batchnorm(x, epsilon=1), TypeError, "unexpected keyword argument 'epsilon'"),
        (lambda x: ops.split(x, sections=0), ValueError, "split: sections is 0"),
        (lambda x: x + "one", TypeError, "add: got str"),
        (lambda x: x[:, x], TypeError, "index: key holds a symbol"),
    ],
)
def test_refusals_draw_no_name(x, call, error, message):
    with L.sequential():
        with pytest.raises(error, match=re.escape(message)):
            call(x)
        assert L.get_next_name() == "0"
