"""A U-Net and a transformer block pass mypy and learn, and shape bugs planted in them are found."""

import inspect
import runpy
import typing
from typing import NamedTuple

import numpy as np
import pytest

from tests.static import transformer, unet
from tests.static.checker import SHAPE_ERRORS, type_errors
from thnn import autograd, optim
from thnn.static import Tensor

MODELS = {"unet": unet, "transformer": transformer}
SIZES = {"Batch": 7, "Height": 12, "Width": 20, "Target": 5, "Source": 3}


class Bug(NamedTuple):
    right: str
    wrong: str
    seen_by_mypy: bool = True


BUGS = {
    "unet": {
        "a stage's weights used twice": Bug("stage(w.bottom,", "stage(w.down2,"),
        "the wrong level pooled": Bug("max_pool2d(middle, 2)", "max_pool2d(fine, 2)"),
        "a kernel with its channels swapped": Bug("Tensor[Out, In, L", "Tensor[In, Out, L"),
        "a transposed kernel laid out as a plain one": Bug("[Coarse, Raised,", "[Raised, Coarse,"),
        "a plain convolution for a transposed one": Bug("conv_transpose2d(", "conv2d("),
        "a norm sized for the inputs": Bug("gamma: Tensor[Out]", "gamma: Tensor[In]"),
        "a bias sized for the inputs": Bug("head_bias: Tensor[Classes]", "head_bias: Tensor[Fine]"),
        "a residual sum across channel counts": Bug("padding=1)", "padding=1) + x"),
        "a skip left out": Bug("static.concatenate(fine, enlarged, axis=1)", "enlarged"),
        "a skip added, not joined": Bug(
            "static.concatenate(middle, raised, axis=1)", "middle + raised"
        ),
        "a skip joined on the batch axis": Bug("raised, axis=1", "raised, axis=0"),
        "a skip joined as if channels came last": Bug("enlarged, axis=1", "enlarged, axis=-1"),
        "the head on the wrong level": Bug("conv2d(features, w.head", "conv2d(merged, w.head"),
        "channels first where last are promised": Bug(
            "static.transpose(static.transpose(planes, 1, 2), 2, 3)", "planes"
        ),
        "height and width swapped": Bug(
            "static.transpose(static.transpose(planes, 1, 2), 2, 3)",
            "static.transpose(planes, 1, 3)",
        ),
        "the loss against the images": Bug("model(w, images), target", "model(w, images), images"),
        # The rest take arithmetic, which types cannot do.
        "padding left out": Bug("w.kernel, padding=1", "w.kernel", False),
        "a stride left out": Bug("w.enlarge, stride=2", "w.enlarge", False),
        "the wrong scale": Bug("(merged, 2)", "(merged, 4)", False),
        "a skip from the wrong level": Bug("concatenate(fine,", "concatenate(middle,", False),
        "joined channels miscounted": Bug("Literal[14]", "Literal[16]", False),
        "groups that do not divide the channels": Bug("num_groups=2", "num_groups=3", False),
    },
    "transformer": {
        "heads left behind the positions": Bug("static.transpose(parts, 1, 2)", "parts"),
        "heads swapped with the depth": Bug("transpose(parts, 1, 2)", "transpose(parts, 2, 3)"),
        "heads and depth split in the wrong order": Bug(
            "Length, Heads, Depth])", "Length, Depth, Heads])"
        ),
        "keys not transposed": Bug("static.transpose(k, -2, -1)", "k"),
        "keys transposed on the wrong axes": Bug("transpose(k, -2, -1)", "transpose(k, 1, 2)"),
        "values on the wrong side": Bug(
            "static.softmax_n(scores, -1) @ v", "v @ static.softmax_n(scores, -1)"
        ),
        "values left out": Bug("(scores, -1) @ v", "(scores, -1)"),
        "queries and keys swapped": Bug("attention(query, key,", "attention(key, query,"),
        "values from the wrong sequence": Bug("(memory, w.value)", "(x, w.value)"),
        "a transposed mask": Bug("value, mask)", "value, static.transpose(mask, 0, 1))"),
        "the output projection left out": Bug("static.linear(joined, weight)", "joined"),
        "a weight applied untransposed": Bug("static.linear(joined, weight)", "joined @ weight"),
        "a residual from the wrong sequence": Bug(
            "x + attend_to_memory", "memory + attend_to_memory"
        ),
        "a residual from the hidden layer": Bug("return x + static", "return hidden + static"),
        "a norm sized for the hidden layer": Bug("gamma3: Tensor[Model]", "gamma3: Tensor[Hidden]"),
        "the wrong bias": Bug("w.contract, w.contract_bias", "w.contract, w.expand_bias"),
        # The rest take arithmetic, which types cannot do.
        "heads that do not make up the width": Bug(
            "Heads = Literal[2]", "Heads = Literal[3]", False
        ),
        "heads merged without a transpose": Bug("static.transpose(x, 1, 2)", "x", False),
        "heads split without a transpose": Bug(
            "Length, Heads, Depth])\n    return static.transpose(parts, 1, 2)",
            "Heads, Length, Depth])\n    return parts",
            False,
        ),
    },
}
PLANTED = [(model, bug) for model, bugs in BUGS.items() for bug in bugs]


def source_of(model, bug=None):
    source = inspect.getsource(MODELS[model])
    if bug is None:
        return source
    right, wrong, _ = BUGS[model][bug]
    assert source.count(right) == 1
    return source.replace(right, wrong)


def example_of(kind, random):
    """Return random tensors of an annotation: a tensor's type, or a named tuple of them."""
    if isinstance(kind, type) and issubclass(kind, Tensor):
        sizes = {name: size for name, size in SIZES.items() if name in kind.__name__}
        return kind(random.normal(0, 0.3, kind.zeros(**sizes).shape))
    record = typing.get_origin(kind) or kind
    bound = dict(zip(getattr(record, "__parameters__", ()), typing.get_args(kind), strict=True))
    fields = record.__annotations__.values()
    if bound:
        fields = [Tensor[tuple(bound.get(axis, axis) for axis in each._written)] for each in fields]
    return record(*(example_of(field, random) for field in fields))


def arguments_of(loss):
    kinds, random = typing.get_type_hints(loss), np.random.default_rng(0)
    return [example_of(kind, random) for name, kind in kinds.items() if name != "return"]


def loss_in(source, folder):
    (folder / "model.py").write_text(source)
    return runpy.run_path(str(folder / "model.py"))["loss"]


@pytest.fixture(scope="module")
def errors(tmp_path_factory):
    cases = [*PLANTED, *((model, None) for model in MODELS)]
    return type_errors(
        tmp_path_factory.mktemp("models"), {case: source_of(*case) for case in cases}
    )


@pytest.mark.parametrize("model", MODELS)
def test_the_model_passes_both_checks(errors, model, tmp_path):
    loss = loss_in(source_of(model), tmp_path)
    assert errors[model, None] == {}
    assert float(loss(*arguments_of(loss))) > 0


@pytest.mark.parametrize("model", MODELS)
def test_the_model_has_true_gradients_and_learns(model):
    loss = MODELS[model].loss
    weights, *inputs, _ = arguments_of(loss)
    target = MODELS[model].model(weights, *inputs)
    weights = example_of(type(weights), np.random.default_rng(1))
    assert autograd.gradcheck(lambda weights: loss(weights, *inputs, target), weights)

    objective = autograd.value_and_grad(lambda weights: loss(weights, *inputs, target))
    config = {"learningRate": 0.03}
    losses = [optim.adamw(objective, weights, config)[1][0] for _ in range(60)]
    assert losses[-1] < losses[0] / 10


@pytest.mark.parametrize(("model", "bug"), PLANTED)
def test_mypy_finds_the_bugs_that_take_no_arithmetic(errors, model, bug):
    codes = set(errors[model, bug].values())
    assert codes & SHAPE_ERRORS if BUGS[model][bug].seen_by_mypy else not codes


@pytest.mark.parametrize(("model", "bug"), PLANTED)
def test_a_run_finds_every_bug(model, bug, tmp_path):
    loss = loss_in(source_of(model, bug), tmp_path)
    arguments = arguments_of(loss)
    with pytest.raises(ValueError, match=r"^\w+: .*\d"):
        loss(*arguments)
