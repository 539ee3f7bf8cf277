"""Loaded models in threads and forked children, and what can be read from them."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.support import assert_close, python, signed
from tests.t7.stored import load_stored, record
from tests.t7.test_legacy_layers import convolve, standard
from tests.torch7 import dumps, loads
from thnn import t7

WEIGHT, IMAGES = signed(0, 8, 2, 3, 3), signed(1, 4, 4, 32, 32)


@pytest.fixture(scope="module")
def data():
    settings = {"nInputPlane": 4, "nOutputPlane": 8, "kW": 3, "kH": 3, "groups": 2}
    layers = [
        record("cudnn.SpatialConvolution", **settings, weight=WEIGHT),
        record("nn.InstanceNormalization", nOutput=8),
        record("cudnn.ReLU", inplace=True),
    ]
    return dumps({"epoch": 3, "model": record("nn.Sequential", modules=layers)})


def test_a_forked_child_runs_a_model_after_its_parent_used_threads(data, tmp_path):
    (path := tmp_path / "checkpoint.t7").write_bytes(data)
    code = f"""
import os, signal, numpy as np, thnn
thnn.set_num_threads(2)
model, x = thnn.t7.load({str(path)!r})["model"], np.sin(np.arange(2.0**18)).reshape(4, 4, 128, 128)
expected = model.forward(x)
if not (child := os.fork()):
    signal.alarm(60)
    os._exit(0 if np.array_equal(model.forward(x), expected) else 1)
print(os.waitpid(child, 0)[1])
"""
    assert python(code).stdout == "0\n"


def test_separate_models_in_separate_threads(data):
    def run(seed):
        model, x = loads(data)["model"], signed(seed, 2, 4, 20 + seed, 30)
        return [model.backward(x, model.forward(x).copy()) for _ in range(8)]

    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_equal(list(pool.map(run, range(4))), list(map(run, range(4))))


def test_a_later_call_leaves_an_earlier_result_alone(data):
    model = loads(data)["model"]
    first = model.forward(IMAGES)
    for seed in range(3):
        model.forward(signed(seed + 2, *IMAGES.shape))
    assert_close(first, np.maximum(standard(convolve(IMAGES, WEIGHT), 1e-5), 0))


@pytest.mark.parametrize(("inplace", "left"), [(True, [0, 1]), (False, [-1, 1])])
def test_only_a_layer_stored_as_in_place_changes_its_input(inplace, left):
    load_stored("cudnn.ReLU", inplace=inplace).forward(x := np.array([-1.0, 1]))
    assert x.tolist() == left


def test_contents_inner_outputs_and_weights_are_at_hand(data):
    checkpoint = loads(data)
    (model,) = (value for value in checkpoint.values() if hasattr(value, "forward"))
    assert "(2): nn.InstanceNormalization(8)" in str(model)
    assert not any(isinstance(layer, t7.UnknownModule) for layer in model.listModules())
    model.forward(IMAGES)
    (convolution,), _ = model.findModules("nn.SpatialConvolution")
    assert_close(convolution.output, convolve(IMAGES, WEIGHT))
    np.testing.assert_array_equal(model.parameters()[0], [WEIGHT])
