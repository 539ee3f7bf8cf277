"""Linear and gemm against NumPy's product, at sizes on both sides of every change of method."""

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import thnn
from tests.routines.harness import run
from tests.support import assert_close, assert_gradient, signed

lengths = st.sampled_from([1, 2, 3, 5, 7, 8, 13, 16, 17, 33, 49, 64, 70, 131])


@given(lengths, lengths, lengths, st.sampled_from([0, 1, -0.5]), st.sampled_from([1, 2.5]))
@example(200, 530, 420, 1, 1)
@example(3, 700, 300, 0, 1)
@example(90, 1001, 2, -0.5, 2.5)
@example(7, 3000, 45, 1, 1)
@example(1, 9, 40000, 1, 2.5)
@example(600, 3, 2100, 0, 1)
@example(14, 2500, 300, 1, 1)
@example(5, 4, 0, -0.5, 1)
def test_gemm(rows, columns, depth, beta, alpha):
    a, b, old = signed(1, rows, depth), signed(2, depth, columns), signed(3, rows, columns)
    start = old if beta else np.full_like(old, np.nan)
    got = run("gemm", a=a, b=b, output=start, alpha=alpha, beta=beta).output
    assert_close(got, alpha * a @ b + beta * old)


@pytest.mark.parametrize("orders", [a + b + c for a in "CF" for b in "CF" for c in "CF"])
@pytest.mark.parametrize("sizes", [(5, 70, 90), (61, 5, 90), (210, 150, 401), (40, 90, 7)])
def test_gemm_on_every_mix_of_transposes(orders, sizes, isa, dtype):
    rows, columns, depth = sizes
    values = signed(1, rows, depth), signed(2, depth, columns), signed(3, rows, columns)
    a, b, c = (np.array(v, dtype, order=o) for v, o in zip(values, orders, strict=True))
    thnn.backend.gemm(a, b, c, 1, 1)
    assert_close(c, values[0] @ values[1] + values[2])


@pytest.mark.parametrize("shapes", [((9,), (9,)), ((), (9,)), ((9,), ())])
def test_batched_gemm(shapes):
    a, b = signed(1, *shapes[0], 37, 45), signed(2, *shapes[1], 45, 29)
    got = run("gemm", a=a, b=b, output=np.full((9, 37, 29), np.nan), alpha=1, beta=0).output
    assert_close(got, a @ b)


@given(st.none() | lengths, lengths, lengths)
@example(100, 1100, 300)
@example(30, 2500, 130)
def test_linear(batch, inputs, outputs):
    lead = () if batch is None else (batch,)
    x, dy = signed(1, *lead, inputs), signed(2, *lead, outputs)
    w, b = signed(3, outputs, inputs), signed(4, outputs)

    assert_close(run("Linear_updateOutput", input=x, weight=w, bias=b).output, x @ w.T + b)
    dx = run("Linear_updateGradInput", input=x, gradOutput=dy, weight=w).gradInput
    assert_gradient(lambda x: x @ w.T, x, dx, dy)
    sums = run(
        "Linear_accGradParameters",
        input=x,
        gradOutput=dy,
        bias=b,
        gradWeight=w,
        gradBias=b,
        scale=2,
    )
    assert_gradient(lambda w: x @ w.T, w, (sums.gradWeight - w) / 2, dy)
    assert_gradient(lambda b: x @ w.T + b, b, (sums.gradBias - b) / 2, dy)
