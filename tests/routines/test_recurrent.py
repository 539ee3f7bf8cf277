"""The fused cells against their definitions, and their gradients against differences."""

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from tests.routines.harness import evaluate, run
from tests.support import assert_close, assert_gradient, signed
from thnn import backend

batches = st.lists(st.integers(1, 5), max_size=1).map(tuple)
units = st.integers(1, 40)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def operands(batch, units, gates, biased):
    """Return input, hidden, the state, the biases as arguments, and the biases as numbers."""
    x, h = signed(1, *batch, gates * units), signed(2, *batch, gates * units)
    b1, b2 = signed(3, 2, gates * units) * biased
    return x, h, signed(4, *batch, units), {"bias1": b1, "bias2": b2} if biased else {}, (b1, b2)


@given(batch=batches, units=units, biased=st.booleans())
@example(batch=(37,), units=531, biased=True)
@example(batch=(), units=20011, biased=False)
def test_gru(batch, units, biased):
    x, h, hx, biases, (b1, b2) = operands(batch, units, 3, biased)

    def definition(x, h, hx):
        (xr, xz, xn), (hr, hz, hn) = np.split(x + b1, 3, -1), np.split(h + b2, 3, -1)
        r, z = sigmoid(xr + hr), sigmoid(xz + hz)
        n = np.tanh(xn + r * hn)
        return (1 - z) * n + z * hx, np.concatenate([r, z, n, hx, hn], -1)

    forward = run("GRUFused_updateOutput", input=x, hidden=h, hx=hx, **biases)
    assert_close(forward.output, definition(x, h, hx)[0])
    assert_close(forward.storage, definition(x, h, hx)[1])
    dy = signed(5, *hx.shape)
    backward = run("GRUFused_updateGradInput", gradOutput=dy, storage=forward.storage)
    assert_gradient(lambda x: definition(x, h, hx)[0], x, backward.gradInInput, dy)
    assert_gradient(lambda h: definition(x, h, hx)[0], h, backward.gradInHidden, dy)
    assert_gradient(lambda hx: definition(x, h, hx)[0], hx, backward.gradInputHx, dy)


@given(batch=batches, units=units, biased=st.booleans())
@example(batch=(37,), units=531, biased=True)
@example(batch=(), units=20011, biased=False)
def test_lstm(batch, units, biased):
    x, h, cx, biases, (b1, b2) = operands(batch, units, 4, biased)

    def definition(x, cx):
        i, f, g, o = np.split(x + h + b1 + b2, 4, -1)
        cy = sigmoid(f) * cx + sigmoid(i) * np.tanh(g)
        return np.stack([sigmoid(o) * np.tanh(cy), cy])

    forward = run("LSTMFused_updateOutput", input=x, hidden=h, cell=cx, **biases)
    assert_close(np.stack([forward.output, forward.outputCell]), definition(x, cx))
    dy = signed(5, 2, *cx.shape)
    known = {"storage": forward.input, "cx": cx, "cy": forward.outputCell}
    backward = run("LSTMFused_updateGradInput", gradOutput=dy[0], gradOutputCell=dy[1], **known)
    assert_gradient(lambda x: definition(x, cx), x, backward.gradInGates, dy)
    assert_gradient(lambda cx: definition(x, cx), cx, backward.gradInputCx, dy)


def test_states_may_advance_in_place(isa):
    x, h, state, _, _ = operands((3,), 21, 3, False)
    apart = evaluate("GRUFused_updateOutput", input=x, hidden=h, hx=state)
    storage = np.empty((3, 105))
    backend.GRUFused_updateOutput(x, h, None, None, state, state, storage)
    np.testing.assert_array_equal(state, apart.output)
    np.testing.assert_array_equal(storage, apart.storage)

    x, h, state, _, _ = operands((3,), 21, 4, False)
    apart = evaluate("LSTMFused_updateOutput", input=x, hidden=h, cell=state)
    backend.LSTMFused_updateOutput(x, h, None, None, state, np.empty((3, 21)), state)
    np.testing.assert_array_equal(state, apart.outputCell)


@pytest.mark.parametrize(("present", "absent"), [("bias1", "bias2"), ("bias2", "bias1")])
def test_one_bias_alone_is_refused(present, absent):
    x, h, hx, biases, _ = operands((2,), 3, 3, True)
    with pytest.raises(TypeError, match=f"{absent} is missing"):
        evaluate("GRUFused_updateOutput", input=x, hidden=h, hx=hx, **{present: biases[present]})
