"""The states, the dropout and the skipped input of cudnn's recurrent layers."""

import numpy as np
import pytest

import thnn
from tests.support import assert_close, assert_gradient, signed
from tests.t7.stored import load_stored, record
from tests.t7.test_legacy_layers import CUDNN_MODES, IMAGE, cudnn_fields, cudnn_recur, flat
from tests.t7.test_lowering import assert_lowered
from tests.torch7 import dumps, loads
from thnn import nn
from thnn.t7 import legacy

modes = pytest.mark.parametrize("mode", CUDNN_MODES)


def layer_of(mode, *sizes, **fields):
    return load_stored("cudnn.RNN", **cudnn_fields(mode, *sizes, **fields))


@pytest.mark.parametrize(
    ("cls", "gates", "sums"),
    [
        (legacy.CudnnRNNReLU, 1, [1.315793e6, 1.315212e5, 6.676003e1, 6.425067e1, 1.453750e9]),
        (legacy.CudnnRNNTanh, 1, [6.319591e5, 6.319605e4, 4.501830, 4.489546, 5.012598e7]),
        (legacy.CudnnLSTM, 4, [5.749536e5, 5.774818e4, 3.842206e2, 1.182566e1, 4.313461e8]),
        (legacy.CudnnGRU, 3, [6.358978e5, 6.281680e4, 6.296622, 2.289960e5, 5.397419e7]),
    ],
)
def test_the_checksums_of_cudnn(cls, gates, sums):
    """NVIDIA's RNN sample gave these on a GPU for 64 equal sequences, as cudnn.torch lists them."""
    layer, x = cls(512, 512, 2), np.ones((20, 1, 512))
    layer.weight[...], layer.weight[-4 * gates * 512 :] = 1 / 512**2, 1
    layer.hiddenInput = layer.cellInput = layer.gradHiddenOutput = layer.gradCellOutput = x[:2]
    layer.backward(x, np.ones_like(layer.forward(x)))
    names = "output", "hiddenOutput", "gradInput", "gradHiddenInput", "gradWeight"
    np.testing.assert_allclose([64 * getattr(layer, name).sum() for name in names], sums, 1e-4)


@modes
def test_remembered_states(mode):
    layer = layer_of(mode, rememberStates=True, hiddenOutput=signed(0, 2, 6, 3))
    whole = cudnn_recur(IMAGE, cudnn_fields(mode))
    for model in nn.freeze(layer, IMAGE[:2]), layer.forward:
        assert_close(np.vstack([model(part) for part in np.split(IMAGE, 2)]), whole)
    assert_close(layer.hiddenOutput[-1], whole[-1])
    layer.resetStates()
    assert_close(layer.forward(IMAGE), whole)


@pytest.mark.parametrize("cell_gradient", [False, True])
def test_gradients_pass_through_the_states(cell_gradient):
    layer, first, last = layer_of("LSTM", 2), signed(0, 2, 4, 6, 3), signed(1, 2, 4, 6, 3)
    last[1] *= cell_gradient
    layer.gradHiddenOutput, layer.gradCellOutput = last[0], last[1] if cell_gradient else None

    def results(point):
        layer.hiddenInput, layer.cellInput = point
        return flat([layer.forward(IMAGE), layer.hiddenOutput, layer.cellOutput])

    results(first)
    layer.backward(IMAGE, gradOutput := signed(2, *layer.output.shape))
    gradient = np.array([layer.gradHiddenInput, layer.gradCellInput])
    assert_gradient(results, first, gradient, flat([gradOutput, last]))


@pytest.mark.parametrize("batchFirst", [False, True])
def test_dropout_between_layers(batchFirst):
    layer = legacy.CudnnBGRU(5, 3, 3, batchFirst, 0.5)

    def output(point):
        thnn.manual_seed(1)
        return layer.forward(point)

    gradOutput = signed(0, *(dropped := output(IMAGE)).shape)
    assert_gradient(output, IMAGE, layer.backward(IMAGE, gradOutput), gradOutput)
    layer.evaluate()
    assert_close(layer.forward(IMAGE), cudnn_recur(IMAGE, vars(layer)))
    assert not np.allclose(layer.output, dropped)


@pytest.mark.parametrize("room", [9, 0], ids=["cuDNN 5", "cuDNN 6"])
def test_the_block_of_deepspeech(room):
    """Its recurrent layer adds the input as it is. Only older cuDNNs stored a matrix for it."""
    fields, hidden, biases = cudnn_fields("RNN_RELU", 2, 1, 3), signed(0, 2, 9), signed(1, 12)
    weight = np.hstack([signed(2, room), hidden[0], signed(3, room), hidden[1], biases])
    rnn = record("cudnn.RNN", **fields | {"weight": weight}, inputMode="CUDNN_SKIP_INPUT")
    view_in, view_out = nn.View(1, -1).setNumInputDims(3), nn.View(1, 1, -1).setNumInputDims(2)
    modules = [view_in, linear := nn.Linear(5, 3, False), view_out, rnn]
    block = load_stored("cudnn.BatchBRNNReLU", modules=modules, view_in=view_in, view_out=view_out)
    fields["weight"] = np.hstack([*np.eye(3), hidden[0], *np.eye(3), hidden[1], biases])
    assert_close(loads(dumps(block)).forward(IMAGE), cudnn_recur(IMAGE @ linear.weight.T, fields))
    assert_lowered(block, IMAGE)


@pytest.mark.parametrize(
    ("fields", "input", "message"),
    [
        ({}, IMAGE[0], r"expected \(T, N, 5\)"),
        ({"hiddenInput": np.zeros((2, 4, 3))}, IMAGE, r"hiddenInput .* expected \(2, 6, 3\)"),
        ({"weight": np.zeros(7)}, IMAGE, r"weight has shape \(7,\), expected \(162,\)"),
    ],
)
def test_what_does_not_fit(fields, input, message):
    with pytest.raises(ValueError, match=message):
        layer_of("GRU", **fields).forward(input)
