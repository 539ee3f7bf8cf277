"""Programs infer shapes, keep parameters, train, and save."""

import copy
import re
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import thnn
from tests.graph.eager import assert_like_eager, assert_same
from tests.support import signed
from thnn import _memory, ops, optim
from thnn import layers as L
from thnn.autograd import define_op, vjp
from thnn.graph import compile

SHAPE = (4, 2, 6, 6)
X = signed(0, *SHAPE)


def network():
    x = L.variable("x")
    with L.sequential("net"):
        h = L.convolution(x, kernel=(3, 3), num_filter=4, pad=(1, 1), num_group=2)
        h = ops.relu(L.batchnorm(h, fix_gamma=False))
        tied = L.convolution_shared(kernel=1, num_filter=4, no_bias=True)
        h = ops.dropout(h + tied(ops.tanh(tied(h))))
        return L.fully_connected(h, num_hidden=3)


def eager_network(x, p, state, training):
    h = ops.convolution(x, p["net.0.weight"], p["net.0.bias"], pad=1, num_group=2)
    arrays = p["net.1.gamma"], p["net.1.beta"], *state.values()
    h = ops.relu(ops.batch_norm(h, *arrays, fix_gamma=False, training=training))
    tied = p["net.3.weight"]
    h = h + ops.convolution(ops.tanh(ops.convolution(h, tied)), tied)
    return ops.fully_connected(
        ops.dropout(h, training=training), p["net.9.weight"], p["net.9.bias"]
    )


def built(shape=SHAPE, **options):
    return compile(network(), {"x": shape}, **options)


def refuses(error, message):
    return pytest.raises(error, match=re.escape(message))


@pytest.fixture(autouse=True)
def seeded():
    thnn.manual_seed(0)


def test_shapes_are_inferred():
    program = built()
    shapes = {name: array.shape for name, array in program.parameters.items()}
    assert shapes == {
        "net.0.weight": (4, 1, 3, 3),
        "net.0.bias": (4,),
        "net.1.gamma": (4,),
        "net.1.beta": (4,),
        "net.3.weight": (4, 4, 1, 1),
        "net.9.weight": (3, 144),
        "net.9.bias": (3,),
    }
    assert {name: array.shape for name, array in program.gradients.items()} == shapes
    assert list(program.state) == ["net.1.running_mean", "net.1.running_var"]
    assert program.output_shapes == [(4, 3)]
    assert re.search(r"^net\.2 +relu +\(4, 4, 6, 6\) +net\.1$", str(program), re.M)


def test_layers_follow_their_axes():
    with L.sequential():
        h = L.convolution(L.variable("x"), kernel=(2,), num_filter=5, stride=2, dilate=2)
        outputs = L.batchnorm(
            L.fully_connected(h, num_hidden=7, flatten=False), axis=-1, output_mean_var=True
        )
    program = compile(outputs, {"x": (2, 3, 9)})
    assert program.parameters["1.weight"].shape == (7, 4)
    assert [y.shape for y in program.forward(x=signed(0, 2, 3, 9))] == [(2, 5, 7), (7,), (7,)]


def test_initial_values_keep_the_scale_and_follow_the_seed():
    program = built((1, 2, 50, 50))
    weight = program.parameters["net.9.weight"]
    assert weight.var() * weight.shape[1] == pytest.approx(2, rel=0.05)
    assert abs(weight.mean()) < 0.05 * weight.std()
    kept = program.parameters | program.state
    starts = {"0.bias": 0, "1.gamma": 1, "1.beta": 0, "1.running_mean": 0, "1.running_var": 1}
    assert all((kept[f"net.{name}"] == value).all() for name, value in starts.items())
    assert not np.array_equal(built((1, 2, 50, 50)).flat_parameters, program.flat_parameters)
    thnn.manual_seed(0)
    assert_same(built((1, 2, 50, 50)).flat_parameters, program.flat_parameters)


@pytest.mark.parametrize("training", [False, True])
def test_a_network_is_like_eager(training, dtype):
    program = built(dtype=dtype, training=training)
    state = copy.deepcopy(program.state)
    for turn in range(3):
        program.flat_parameters += signed(turn, program.flat_parameters.size) / 10
        x, dy = signed(turn, *SHAPE).astype(dtype), signed(turn, 4, 3).astype(dtype)
        thnn.manual_seed(turn)
        y, pullback = vjp(lambda *a: eager_network(*a, state, training), x, program.parameters)
        dx, gradients = pullback(dy)
        thnn.manual_seed(turn)
        assert_same(program.forward(x=x), y)
        assert_same(program.backward(dy)["x"], dx)
        if training:  # the normalisation cancels this bias, and a program knows it
            assert abs(gradients["net.0.bias"]).max() < 1000 * np.finfo(dtype).eps
            gradients["net.0.bias"].fill(0)
        for name, expected in (gradients | state).items():
            assert_same((program.gradients | program.state)[name], expected)
    assert program.state["net.1.running_mean"].any() == training


def test_an_op_that_was_given_a_mode_keeps_it():
    x = L.variable("x")
    modes = [ops.dropout(x), ops.dropout(x, training=False), ops.dropout(x, training=True)]
    for training in False, True:
        outputs = compile(modes, {"x": SHAPE}, training=training).forward(x=X)
        assert [not y.all() for y in outputs] == [training, False, True]


def test_moving_statistics_may_be_plain_arrays():
    mean, var = np.zeros(2), np.ones(2)
    y = ops.batch_norm(L.variable("x"), np.ones(2), np.zeros(2), mean, var, momentum=0)
    compile(y, {"x": SHAPE}, training=True).forward(x=X)
    np.testing.assert_allclose(mean, X.mean((0, 2, 3)), atol=1e-6)


@pytest.mark.parametrize("training", [False, True])
def test_backward_repeats_and_ignores_changes_to_inputs_and_results(training):
    program = compile(ops.tanh(network()), {"x": SHAPE}, training=training)
    thnn.manual_seed(1)
    x = X.astype(np.float32)
    program.forward(x=x).fill(np.nan)
    x.fill(np.nan)
    first = program.backward()["x"]
    program.backward(np.zeros((4, 3)))
    assert not program.flat_gradients.any()
    assert_same(program.backward(np.ones((4, 3)))["x"], first)
    assert np.isfinite(first).all()
    assert first.any()


def test_none_leaves_an_output_out():
    x, w = L.variable("x"), L.parameter("w", [2, 3])
    program = compile([x * w, x * 5, w], {"x": 2})
    assert [y.tolist() for y in program.forward(x=[1, 4])] == [[2, 12], [5, 20], [2, 3]]
    for seeds, dx, dw in (None, [7, 8], [2, 5]), ([None, [1, 2], None], [5, 10], [0, 0]):
        assert program.backward(seeds)["x"].tolist() == dx
        assert program.gradients["w"].tolist() == dw


def test_gradients_made_in_place_reach_the_right_parameters():
    x, (a, b, c) = L.variable("x"), (L.parameter(name, [1, 1]) for name in "abc")
    program = compile([a * x, (b + c) * x], {"x": 2}, input_gradients=False)
    program.forward(x=[2, 3])
    first, second = [[1, 1], None], [None, [5, 5]]
    for seeds in first, first, second, second, first, second, first:
        program.backward(seeds)
        expected = [2, 3, 0, 0, 0, 0] if seeds is first else [0, 0, 10, 15, 10, 15]
        assert program.flat_gradients.tolist() == expected


def test_weight_gradients_need_no_memory_of_their_own():
    with L.named("wide"):
        program = compile(L.fully_connected(L.variable("x"), num_hidden=256), {"x": (1, 256)})
    program.forward(x=np.ones((1, 256)))
    program.backward()
    assert program._passes._blocks.idle[0].size < program.flat_gradients.nbytes / 50


def test_gradients_that_nobody_wants_are_not_computed():
    calls = []
    spy = define_op(lambda x: x, lambda dy, *_: calls.append(1) or dy, shape=lambda x: x)
    y = spy(L.variable("x")) * L.parameter("w", 2.0)
    for wanted in False, True:
        program = compile(y, {"x": 3}, input_gradients=wanted)
        program.forward(x=[1, 2, 3])
        assert len(program.backward()) == len(calls) == wanted
        assert program.gradients["w"] == 6


def test_a_users_op_needs_no_shape_rule_and_may_return_a_tuple():
    ends = define_op(
        lambda x: (x[0] * 2, x[1:]), lambda dys, *_: np.concatenate([dys[0][None] * 2, dys[1]])
    )

    def function(x):
        parts = ends(x)
        return parts[0] * parts[1]

    assert_like_eager(function, [X], np.float64)
    with refuses(ValueError, "is 2 arrays: choose one by its index"):
        compile(ends(L.variable("x")), {"x": SHAPE})


def test_constants_take_the_dtype_of_the_data(dtype):
    y = compile(L.variable("x") * np.array([0.1, 2]), {"x": 2}, dtype).forward(x=[1, 1])
    assert_same(y, np.array([0.1, 2], dtype))


def test_integers_are_never_rounded():
    y, large = L.variable("i") + 0, [2**24 + 1]
    with refuses(ValueError, "i has integers outside -16777216 to 16777216"):
        compile(y, {"i": 1}).forward(i=large)
    assert compile(y, {"i": 1}, dtypes={"i": np.int64}).forward(i=large).tolist() == large
    narrow = compile(y, {"i": 1}, dtypes={"i": np.int8})
    with refuses(ValueError, "outside -128 to 127"):
        narrow.forward(i=[128])
    with refuses(TypeError, "i has dtype float64, expected int8"):
        narrow.forward(i=[0.5])


def test_an_empty_batch():
    program = built((0, 2, 6, 6), training=True)
    assert program.forward(x=X[:0]).shape == (0, 3)
    assert program.backward()["x"].shape == (0, 2, 6, 6)
    assert not program.flat_gradients.any()


def test_a_long_chain_needs_no_recursion():
    y = L.variable("self")
    for _ in range(3000):
        y = y + 1
    program = compile(y, {"self": ()})
    assert program.forward(self=1) == 3001
    assert program.backward() == {"self": 1}


def test_threads_may_share_a_program():
    program, inputs = built((4, 2, 32, 32)), [signed(n, 4, 2, 32, 32) for n in range(40)]
    with ThreadPoolExecutor(4) as executor:
        outputs = list(executor.map(lambda x: program.forward(x=x), inputs))
    assert_same(outputs, [program.forward(x=x) for x in inputs])


def test_a_training_step_allocates_no_array(monkeypatch):
    monkeypatch.setattr(_memory, "KEPT_BYTES", 0)  # so that tracemalloc sees all memory
    x = signed(0, 16, 2, 64, 64)
    program, peaks = built(x.shape, training=True, input_gradients=False), []
    for _ in range(3):
        tracemalloc.start()
        program.forward(x=x)
        program.backward()
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    activation = 16 * 4 * 64 * 64 * 4
    assert peaks[0] > 5 * activation
    assert max(peaks[1:]) < activation / 16


def test_inference_keeps_nothing_for_backward():
    y = L.variable("x")
    for _ in range(20):
        y = ops.tanh(y)  # each overwrites the last, in the memory of the result
    program = compile(y, {"x": 1024})
    program.forward(x=np.ones(1024))
    assert (program._passes.forward.size, program._passes.forward.kept_size) == (0, 0)


@pytest.mark.parametrize(
    ("optimiser", "config"),
    [(optim.sgd, {"learningRate": 0.2}), (optim.adam, {"learningRate": 0.05})],
)
def test_optim_trains_it(optimiser, config):
    x, weight = signed(0, 32, 3), signed(1, 2, 3)
    with L.named("fit"):
        y = L.fully_connected(L.variable("x"), num_hidden=2)
    program = compile(ops.mse_loss(y, x @ weight.T), {"x": x.shape})

    def opfunc(_):
        loss = program.forward(x=x)
        program.backward()
        return float(loss), program.flat_gradients

    for _ in range(300):
        optimiser(opfunc, program.flat_parameters, config)
    np.testing.assert_allclose(program.parameters["fit.weight"], weight, atol=1e-3)


def test_assignment_copies_into_the_flat_vector():
    program = compile(L.parameter("a", [1, 2]) - L.parameter("b", [3, 5]))
    parameters = program.parameters
    parameters["a"] = [10, 20]
    parameters["b"] -= 1
    parameters.update(a=parameters["b"], b=parameters["a"])
    assert program.flat_parameters.tolist() == [2, 4, 10, 20]
    with refuses(ValueError, "b has shape (1,), expected (2,)"):
        parameters |= {"a": [0, 0], "b": [0]}
    with pytest.raises(KeyError):
        parameters["c"] = [0, 0]
    with refuses(TypeError, "names are fixed"):
        del parameters["a"]
    assert program.forward().tolist() == [-8, -16]
    program.parameters |= {"a": [0, 0]}
    program.parameters = {"b": [1, 2]}
    assert program.forward().tolist() == [-1, -2]


def test_save_and_load(tmp_path):
    path, trained, other = tmp_path / "net.npz", built(training=True), built(dtype=np.float64)
    trained.forward(x=X)
    trained.save(path)
    other.load(path)
    with np.load(path) as stored:
        assert list(stored) == [*trained.parameters, *trained.state]
        for name, array in (trained.parameters | trained.state).items():
            assert_same(stored[name], array)
            assert_same((other.parameters | other.state)[name], array.astype(np.float64))


def test_any_name_can_be_saved(tmp_path):
    path = tmp_path / "odd"
    compile(L.parameter("file", 3) * L.parameter("a/é", [2])).save(path)
    program = compile(L.parameter("file", 0) * L.parameter("a/é", [0]))
    program.load(path)
    assert program.forward() == [6]


def test_a_file_that_does_not_fit_changes_nothing(tmp_path):
    path, program = tmp_path / "net.npz", compile(L.parameter("a", [1]) + L.parameter("b", [2]))
    for arrays, error, message in [
        ({"a": [5]}, ValueError, "net.npz: lacks ['b']"),
        ({"a": [5], "b": [5], "c": 5}, ValueError, "net.npz: also has ['c']"),
        ({"a": [5], "b": [5, 5]}, ValueError, "net.npz: b has shape (2,), expected (1,)"),
        ({"a": [5], "b": ["5"]}, TypeError, "net.npz: b: got <U1"),
        ({"a": [5], "b": [None]}, ValueError, "net.npz: is not a sound .npz file"),
    ]:
        np.savez(path, **arrays)
        with refuses(error, message):
            program.load(path)
    np.savez(path, a=[5], c=[5])
    whole = path.read_bytes()
    for length in 0, 10, len(whole) - 10:
        path.write_bytes(whole[:length])
        with refuses(ValueError, "is not a sound .npz file"):
            program.load(path)
    assert program.forward() == [3]
    path.write_bytes(whole)
    program.load(path, strict=False)
    assert program.forward() == [7]


def test_a_mismatch_names_the_node_and_both_shapes():
    a, b = L.variable("a"), L.variable("b")
    with L.sequential("net"):
        total, tied = a + b, L.fully_connected_shared(num_hidden=4)
        both = [tied(a), tied(b)]
    shapes = {"a": (2, 3), "b": (2, 5)}
    with refuses(ValueError, "node net.0: add: the shapes (2, 3) and (2, 5) do not broadcast"):
        compile(total, shapes)
    with refuses(
        ValueError, "node net.3: net.1.weight has shape (4, 3), but this use needs (4, 5)"
    ):
        compile(both, shapes)
    with refuses(ValueError, "node net.2: net.1.bias has shape (5,), but this use needs (4,)"):
        compile(both[0], {"a": (2, 3), "net.1.bias": (5,)})


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"shapes": {}}, ValueError, "shapes lacks the inputs ['x']"),
        ({"shapes": {"y": 1}}, ValueError, "shapes has ['y'], but the graph's inputs are ['x']"),
        ({"shapes": SHAPE}, TypeError, "expected a dict"),
        ({"shapes": {"x": (-1, 2)}}, ValueError, "the shape of x is (-1, 2)"),
        ({"shapes": {"x": (None, 2)}}, ValueError, "the shape of x has None"),
        ({"shapes": {"x": (4, 2)}}, ValueError, "node net.0: data has shape (4, 2)"),
        ({"shapes": {"x": (4, 3, 6, 6)}}, ValueError, "3 channels, expected a multiple of 2"),
        ({"dtype": np.int64}, TypeError, "expected float32 or float64"),
        ({"dtypes": {"x": complex}}, TypeError, "the dtype of x"),
        ({"dtypes": {"x": np.float16}}, TypeError, "node net.0: the data has dtype float16"),
        ({"symbol_or_list": []}, ValueError, "expected at least one symbol"),
        ({"symbol_or_list": X}, TypeError, "got ndarray, expected a symbol"),
    ],
)
def test_compile_refuses(options, error, message):
    with refuses(error, message):
        compile(**{"symbol_or_list": network(), "shapes": {"x": SHAPE}} | options)


def test_calls_are_checked_and_a_refused_one_changes_nothing():
    program = built(training=True)
    with refuses(RuntimeError, "call forward first"):
        program.backward()
    program.forward(x=X)
    expected = program.backward()["x"]
    with refuses(TypeError, "forward: got ['y'], expected ['x']"):
        program.forward(y=X)
    with refuses(ValueError, "x has shape (1, 2, 6, 6), expected (4, 2, 6, 6)"):
        program.forward(x=X[:1])
    with refuses(ValueError, "grad_output has shape (3,), expected (4, 3)"):
        program.backward(np.ones(3))
    assert_same(program.backward()["x"], expected)


def test_a_failed_forward_pass_names_its_node_and_has_no_gradient():
    with L.named("loss"):
        loss = ops.nll_loss(L.variable("x"), L.variable("label"))
    program, x = compile(loss, {"x": (1, 2), "label": 1}), [[-1, -2]]
    assert program.forward(x=x, label=[0]) == 1
    with pytest.raises(IndexError, match="in the node loss"):
        program.forward(x=x, label=[2])
    with refuses(RuntimeError, "call forward first"):
        program.backward()
    assert program.forward(x=x, label=[1]) == 2
