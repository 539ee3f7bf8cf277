"""Containers, table layers and shape layers: what the recorded cases leave out."""

import copy
import pickle
import re

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import thnn
from tests.torch7 import assert_same, dumps, loads
from thnn import _memory, nn
from thnn._tree import leaves

EVERYTHING = "weight", "bias", "gradWeight", "gradBias"


def holding(container, *modules):
    for module in modules:
        container.add(module)
    return container


def dense(inputs, outputs):
    return holding(nn.Sequential(), nn.Linear(inputs, outputs), nn.Tanh())


def lstm_like():
    x, state = nn.Identity()(), nn.Identity()()
    h, c = state.split(2)
    sums = nn.CAddTable()([nn.Linear(4, 6)(x), nn.Linear(3, 6)(h)])
    gate, update = nn.SplitTable(1)(nn.View(2, 3)(sums)).split(2)
    cell = nn.CAddTable()([nn.CMulTable()([nn.Sigmoid()(gate), c]), update])
    return nn.gModule([x, state], [nn.Tanh()(cell), cell])


def one_node_many_uses():
    x = -nn.Linear(4, 4)
    square = [x, x] - nn.CMulTable()
    return nn.gModule([x], [[square, x - nn.Tanh(), x] - nn.JoinTable(1), x, x])


def one_list_split_twice():
    pair = nn.Identity()()
    (a, b), (c, d) = pair.split(2), pair.split(2)
    return nn.gModule([pair], [nn.CMulTable()([a, d]), nn.CSubTable()([b, c]), pair])


def graph_in_a_graph():
    x = nn.Identity()()
    joined, first, second = one_node_many_uses()(nn.JustTable()(x).split(1)).split(3)
    return nn.gModule([x], [nn.CSubTable()([nn.Linear(12, 4)(joined), first]), second])


def graph_with_a_loss():
    x = nn.Linear(4, 3)()
    goal = nn.Constant(np.arange(3.0), 1)(x)
    return nn.gModule([x], [nn.ModuleFromCriterion(nn.MSECriterion())([x, goal])])


ROWS, CUBE = (2, 4), (2, 3, 4)

# A module, and the shape of its input or nested lists of shapes.
LAYERS = {
    "ConcatTable": (lambda: holding(nn.ConcatTable(), dense(4, 2), nn.Identity()), ROWS),
    "ConcatTable of lists": (
        lambda: holding(nn.ConcatTable(), nn.Identity(), nn.SelectTable(-1), nn.FlattenTable()),
        [ROWS, [CUBE, ROWS]],
    ),
    "Concat": (lambda: holding(nn.Concat(-1), dense(4, 2), nn.Identity(), dense(4, 1)), ROWS),
    "DepthConcat": (
        lambda: holding(nn.DepthConcat(0), nn.SpatialConvolution(2, 3, 2, 3), nn.Tanh()),
        CUBE,
    ),
    "Parallel": (lambda: holding(nn.Parallel(1, 1), *(dense(4, n) for n in (1, 2, 3))), CUBE),
    "ParallelTable": (
        lambda: holding(nn.ParallelTable(), dense(4, 2), nn.CMulTable()),
        [ROWS, [CUBE, CUBE]],
    ),
    "MapTable": (lambda: nn.MapTable(dense(4, 2)), [ROWS, (4,), (3, 4)]),
    "MapTable unshared": (lambda: nn.MapTable(dense(4, 2), False), [ROWS, ROWS]),
    "Bottle": (lambda: nn.Bottle(dense(4, 2)), (2, 1, 3, 4)),
    "Decorator": (lambda: nn.Decorator(dense(4, 2)), ROWS),
    "NaN": (lambda: nn.NaN(dense(4, 2)), ROWS),
    "Profile": (lambda: nn.Profile(dense(4, 2)), ROWS),
    "JoinTable": (lambda: nn.JoinTable(0, 2), [CUBE, (2, 1, 4)]),
    "SplitTable": (lambda: nn.SplitTable(-1), CUBE),
    "SelectTable": (lambda: nn.SelectTable(1), [CUBE, [ROWS, CUBE]]),
    "NarrowTable": (lambda: nn.NarrowTable(1, 2), [[ROWS], CUBE, ROWS, CUBE]),
    "FlattenTable": (nn.FlattenTable, [[[ROWS], CUBE], ROWS]),
    "ZipTable": (nn.ZipTable, [[ROWS, CUBE, ROWS], [CUBE, ROWS, ROWS]]),
    "ZipTableOneToMany": (nn.ZipTableOneToMany, [ROWS, [CUBE, ROWS]]),
    "CAddTable": (nn.CAddTable, [CUBE, (24,), (6, 4)]),
    "CSubTable": (nn.CSubTable, [ROWS, (8,)]),
    "CMulTable": (nn.CMulTable, [ROWS, ROWS, ROWS]),
    "CMulTable of one": (nn.CMulTable, [ROWS]),
    "CDivTable": (nn.CDivTable, [ROWS, ROWS]),
    "CMaxTable": (nn.CMaxTable, [CUBE, CUBE, CUBE]),
    "CMinTable": (nn.CMinTable, [CUBE, (24,)]),
    "CAddTensorTable": (nn.CAddTensorTable, [ROWS, [ROWS, (8,)]]),
    "MixtureTable": (nn.MixtureTable, [(2, 2), [CUBE, CUBE]]),
    "MixtureTable along an axis": (lambda: nn.MixtureTable(2), [ROWS, CUBE]),
    "Select": (lambda: nn.Select(-2, -1), CUBE),
    "Narrow": (lambda: nn.Narrow(2, 1, -2), CUBE),
    "Transpose": (lambda: nn.Transpose((0, 2), (0, 1)), CUBE),
    "PixelShuffle": (lambda: nn.PixelShuffle(2), (8, 2, 3)),
    "Convert": (lambda: nn.Convert("cbw", "bf"), CUBE),
    "Replicate": (lambda: nn.Replicate(3, 1, 1), ROWS),
    "Padding": (lambda: nn.Padding(0, -2, 2, 7, 1), CUBE),
    "View": (lambda: nn.View(-1, 2).setNumInputDims(2), CUBE),
    "Reshape": (lambda: nn.Reshape(6, 2), CUBE),
    "Collapse": (lambda: nn.Collapse(2), CUBE),
    "Contiguous": (nn.Contiguous, CUBE),
    "Squeeze": (nn.Squeeze, (2, 1, 4, 1)),
    "Unsqueeze": (lambda: nn.Unsqueeze(1, 1), CUBE),
    "Copy": (lambda: nn.Copy(None, None, True), CUBE),
    "graph like an LSTM": (lstm_like, [ROWS, [(2, 3), (2, 3)]]),
    "graph that uses one node often": (one_node_many_uses, ROWS),
    "graph that splits a list twice": (one_list_split_twice, [ROWS, ROWS]),
    "graph in a graph": (graph_in_a_graph, ROWS),
    "graph with a loss": (graph_with_a_loss, ROWS),
}


def each(function, value):
    return [each(function, x) for x in value] if isinstance(value, list) else function(value)


def flat(value):
    return np.concatenate([np.empty(0), *map(np.ravel, leaves(value))])


@pytest.fixture(params=LAYERS)
def case(request):
    make, shapes = LAYERS[request.param]
    thnn.manual_seed(1)
    normal = np.random.default_rng(1).standard_normal
    module, input = make(), each(normal, shapes)
    return module, input, each(lambda y: normal(y.shape), module.forward(input))


def both_passes(module, input, gradOutput):
    module.zeroGradParameters()
    return copy.deepcopy([*module(input, gradOutput), module.parameters()[1]])


def test_gradients_match_central_differences(case):
    module, input, gradOutput = case
    weights, gradients = module.getParameters()
    gradInput = module.backward(input, gradOutput, 0.5)
    assert each(np.shape, gradInput) == each(np.shape, input)
    rng = np.random.default_rng(2)
    for array, gradient in zip(
        leaves([input, weights]), leaves([gradInput, 2 * gradients]), strict=True
    ):
        step = 1e-6 * rng.standard_normal(array.shape)
        array += step
        above = flat(module.forward(input))
        array -= 2 * step
        change = (above - flat(module.forward(input))) @ flat(gradOutput) / 2
        array += step
        assert_allclose(np.vdot(gradient, step), change, rtol=1e-6, atol=1e-13)


def test_backward_is_its_two_halves(case):
    module, input, gradOutput = case
    _, gradInput, gradients = both_passes(*case)
    assert_same(module.updateGradInput(input, gradOutput), gradInput, 1e-12)
    module.accGradParameters(input, gradOutput, 2)
    assert_allclose(flat(module.parameters()[1]), 3 * flat(gradients))


def test_backward_update_is_a_step(case):
    module, input, gradOutput = case
    twin = module.clone()
    both_passes(*case)
    module.updateParameters(0.1)
    twin.forward(input)
    twin.backwardUpdate(input, gradOutput, 0.1)
    assert_allclose(flat(twin.parameters()[0]), flat(module.parameters()[0]))


def test_arguments_are_only_read_and_may_have_any_strides(case):
    def reversed_and_read_only(array):
        view = np.flip(np.asfortranarray(np.flip(array)))
        view.flags.writeable = False
        return view

    module, *arguments = case
    expected = both_passes(*case)
    assert_same(both_passes(module, *each(reversed_and_read_only, arguments)), expected, 1e-12)


def test_results_outlive_later_calls(case, monkeypatch):
    monkeypatch.setattr(_memory, "SMALL_BYTES", 0)  # or none of these would be recycled
    module, *arguments = case
    held = []
    for factor in 1, -2, 3, -4:
        results = [*module(*each(lambda x, factor=factor: factor * x, arguments))]
        held.append((results, copy.deepcopy(results)))
    for results, copies in held:
        assert_same(results, copies, 0)


@pytest.mark.parametrize(
    "duplicate",
    [
        copy.deepcopy,
        lambda module: pickle.loads(pickle.dumps(module)),
        lambda module: loads(dumps(module)),
        lambda module: module.clone().clearState(),
    ],
    ids=["deepcopy", "pickle", "t7", "cleared"],
)
@pytest.mark.filterwarnings("ignore:save. only thnn will run")
def test_a_copy_computes_the_same_on_parameters_of_its_own(case, duplicate):
    module, *arguments = case
    expected, twin = both_passes(*case), duplicate(module)
    module.getParameters()[0].fill(np.nan)
    twin.forward(arguments[0])  # a MapTable makes its clones now
    assert_same(both_passes(twin, *arguments), expected, 0)


def test_a_clone_that_shares_trains_the_original(case):
    module, input, gradOutput = case
    _, _, gradients = both_passes(*case)
    module.clone(*EVERYTHING)(input, gradOutput)
    assert_allclose(flat(module.parameters()[1]), 2 * flat(gradients))


def test_float32(case):
    module, *arguments = case
    expected = each(np.float32, both_passes(*case))
    assert_same(both_passes(module.float(), *each(np.float32, arguments)), expected, 1e-4)


@pytest.mark.parametrize(
    ("make", "shapes"),
    [
        (lambda first: holding(nn.ConcatTable(), first, dense(4, 4)), ROWS),
        (lambda first: holding(nn.Concat(1), dense(4, 4), first), ROWS),
        (lambda first: holding(nn.Parallel(0, 0), first, dense(4, 4)), ROWS),
        (lambda first: holding(nn.ParallelTable(), first, dense(4, 4)), [ROWS, ROWS]),
        (nn.Bottle, CUBE),
        (lambda first: nn.gModule([x := -nn.Identity()], [x - first - nn.Tanh()]), ROWS),
    ],
)
def test_a_first_layer_may_skip_its_gradInput(make, shapes):
    module, input = make(first := nn.Linear(4, 4)), each(np.ones, shapes)
    gradOutput = each(np.cos, module.forward(input))
    *_, expected = both_passes(module, input, gradOutput)
    first.gradInput = None
    assert_same(both_passes(module, input, gradOutput)[-1], expected, 0)


@pytest.mark.parametrize(
    ("module", "input", "path"),
    [
        (holding(nn.ConcatTable(), nn.Tanh(), dense(5, 2)), ROWS, "modules[1].modules[0]"),
        (holding(nn.Parallel(0, 0), nn.Tanh(), nn.Linear(5, 2)), (2, 2, 4), "modules[1]"),
        (nn.MapTable(nn.Linear(5, 2)), [(5,), (5,), ROWS], "modules[2]"),
        (nn.Bottle(dense(5, 2)), (2, 1, 4), "modules[0].modules[0]"),
        (nn.gModule([x := -nn.Tanh()], [x - dense(5, 2)]), ROWS, "modules[1].modules[0]"),
    ],
)
def test_an_error_gives_the_path_the_layer_and_its_input(module, input, path):
    line = f"in nn.{type(module).__name__}.{path}: nn.Linear(5 -> 2), given input float64 (2, 4)"
    with pytest.raises(ValueError, match=f"\n{re.escape(line)}$"):
        module.forward(each(np.ones, input))


def test_an_error_in_backward_gives_the_gradient_too():
    module, input = holding(nn.ParallelTable(), nn.Tanh(), dense(4, 2)), [np.ones(ROWS)] * 2
    module.forward(input)
    with pytest.raises(
        ValueError, match=r"\[1\].modules\[1\]: nn.Tanh.* gradOutput float64 \(2, 4\)"
    ):
        module.backward(input, input)


@pytest.mark.parametrize(
    ("module", "input", "error", "message"),
    [
        (nn.JoinTable(0), ROWS, TypeError, "expected a list"),
        (nn.JoinTable(0), [], ValueError, "is empty"),
        (nn.JoinTable(0), [ROWS, (2, 5)], ValueError, r"input\[1\] has shape \(2, 5\)"),
        (nn.SplitTable(2), ROWS, IndexError, "axis 2 is out of range"),
        (nn.SelectTable(2), [ROWS, ROWS], IndexError, "index 2 is out of range for 2"),
        (nn.NarrowTable(2), [ROWS, ROWS], IndexError, "offset 2"),
        (nn.ZipTable(), [[ROWS], [ROWS, ROWS]], ValueError, "2 items, expected 1"),
        (nn.CAddTable(), [ROWS, (4,)], ValueError, "expected 8 elements"),
        (nn.CDivTable(), [ROWS], ValueError, "1 items, expected 2"),
        (nn.MixtureTable(), [(2, 3), [ROWS, ROWS]], ValueError, r"gater of shape \(2, 2\)"),
        (nn.Select(1, 4), ROWS, IndexError, "index 4"),
        (nn.Narrow(1, 3, 2), ROWS, IndexError, "offset 3 and length 2"),
        (nn.Transpose((0, 2)), ROWS, IndexError, "axis 2"),
        (nn.PixelShuffle(2), CUBE, ValueError, "multiple of 4 planes"),
        (nn.View(3), ROWS, ValueError, "does not divide"),
        (nn.Reshape(3), ROWS, ValueError, "cannot give the shape"),
        (nn.Convert("bchw", "bf"), ROWS, ValueError, "is not 'bchw'"),
        (nn.MapTable(), [ROWS], ValueError, "no module yet"),
        (nn.Concat(0), ROWS, ValueError, "is empty"),
        (holding(nn.Parallel(0, 0), nn.Tanh()), ROWS, ValueError, "2 slices.* 1 modules"),
        (holding(nn.ParallelTable(), nn.Tanh(), nn.Tanh()), [ROWS], ValueError, "expected 2"),
        (nn.Bottle(nn.Sum(0)), CUBE, ValueError, "expected 2 axes and 6 rows"),
    ],
)
def test_bad_input(module, input, error, message):
    with pytest.raises(error, match=f"^nn.{type(module).__name__}.*{message}"):
        module.forward(each(np.ones, input))


@pytest.mark.parametrize(
    ("module", "input", "gradOutput"),
    [
        (holding(nn.Concat(1), nn.Tanh(), nn.Tanh()), ROWS, (2, 9)),
        (holding(nn.ConcatTable(), nn.Tanh(), nn.Tanh()), ROWS, [ROWS]),
        (nn.JoinTable(0), [ROWS, ROWS], ROWS),
        (nn.SplitTable(0), ROWS, [(4,), (1,)]),
        (nn.FlattenTable(), [[ROWS], ROWS], [ROWS]),
        (nn.CMulTable(), [ROWS, ROWS], (4,)),
        (nn.Narrow(1, 0, 2), ROWS, (2,)),
        (nn.Replicate(3), ROWS, ROWS),
        (lstm_like(), [ROWS, [(2, 3), (2, 3)]], [(2, 3)]),
    ],
)
def test_a_gradient_of_the_wrong_size_is_refused_and_never_broadcast(module, input, gradOutput):
    with pytest.raises(ValueError, match="gradOutput"):
        module(each(np.ones, input), each(np.ones, gradOutput))


def test_adding_in_place_uses_the_first_array():
    first, second, module = np.ones(3), np.arange(3.0), nn.CAddTable(True)
    assert module.forward([first, second]) is first
    assert_array_equal(first, [1, 2, 3])
    assert_array_equal(module.backward([first, second], second), [second, second])


def test_the_first_of_equal_maxima_gets_the_gradient():
    _, gradInput = nn.CMaxTable()([np.array([1.0, 2]), np.array([1.0, 3])], np.ones(2))
    assert_array_equal(gradInput, [[1, 0], [0, 1]])


def test_an_index_that_repeats_gathers_its_gradients():
    output, (gradient, _) = nn.Index(1)([np.eye(3), np.array([2.0, 0, 2])], np.ones((3, 3)))
    assert_array_equal(output, np.eye(3)[:, [2, 0, 2]])
    assert_array_equal(gradient, [[1, 0, 2]] * 3)


def test_a_mask_selects_and_routes_the_gradient():
    output, (gradient, _) = nn.MaskedSelect()(
        [np.arange(4.0), np.eye(2, dtype=np.uint8)], np.ones(2)
    )
    assert_array_equal(output, [0, 3])
    assert_array_equal(gradient, [1, 0, 0, 1])


@pytest.mark.parametrize("index", [-1, 3, 0.5, np.nan])
def test_one_hot_refuses_what_is_no_index(index):
    with pytest.raises(IndexError, match="holds"):
        nn.OneHot(3).forward(np.array([0, index]))


def test_select_table_takes_a_key():
    _, gradInput = nn.SelectTable("b")({"a": np.ones(1), "b": np.ones(2)}, np.full(2, 5.0))
    np.testing.assert_equal(gradInput, {"a": [0], "b": [5, 5]})


def test_the_clones_of_a_map_table_follow_its_flat_parameters():
    module = nn.MapTable(nn.Linear(2, 1))
    weights, gradients = module.getParameters()
    weights[...] = 1, 2, 3
    output, _ = module([np.ones(2)] * 3, [np.ones(1)] * 3)
    assert_array_equal(output, [[6]] * 3)
    assert_array_equal(gradients, [3, 3, 3])


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda module: loads(dumps(module))])
def test_dont_cast_keeps_its_module_in_float64(duplicate):
    net = holding(nn.Sequential(), nn.DontCast(nn.Linear(4, 4), True), nn.Linear(4, 4))
    net, x = duplicate(net.float()), np.ones(4, np.float32)
    assert [array.dtype for array in net(x, x)] == [np.float32] * 2
    assert [weight.dtype for weight in net.parameters()[0][::2]] == [np.float64, np.float32]


@pytest.mark.parametrize("culprit", ["input", "parameters"])
def test_nan_names_its_source(culprit):
    module, x = nn.NaN(linear := nn.Linear(2, 2), "first"), np.ones(2)
    (x if culprit == "input" else linear.bias)[0] = np.nan
    with pytest.raises(FloatingPointError, match=rf"in {culprit} of nn.NaN\(first\)"):
        module.forward(x)


def test_profile_reports_at_its_interval(capsys):
    module = nn.Profile(nn.Tanh(), 2, "squash")
    for _ in range(5):
        module.forward(np.ones(1))
    assert len(re.findall("squash took .* for 2 forward", capsys.readouterr().out)) == 2
