"""The sparse layers against dense or entry-by-entry definitions."""

import mmap

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from tests.routines.harness import evaluate, run
from tests.support import assert_close, assert_gradient, signed
from thnn import backend

small, widths, flags = st.integers(1, 9), st.integers(1, 70), st.booleans()


def picks(seed, limit, *shape):
    return np.random.default_rng(seed).integers(limit, size=shape)


@given(rows=small, width=widths, shape=st.lists(small, min_size=1, max_size=2), by_frequency=flags)
@example(rows=301, width=83, shape=[40, 50], by_frequency=True)
@example(rows=5000, width=1, shape=[20000], by_frequency=False)
def test_lookup_gradient(rows, width, shape, by_frequency):
    keys, dy, before = picks(1, rows, *shape), signed(2, *shape, width), signed(3, rows, width)
    settings = {"scaleGradByFreq": by_frequency, "paddingValue": 2, "scale": 0.5}
    got = run(
        "LookupTable_accGradParameters", input=keys, gradOutput=dy, gradWeight=before, **settings
    )
    shares = (keys != 2) / (np.bincount(keys.ravel())[keys] if by_frequency else 1)
    gradient = 2 * (got.gradWeight - before)
    assert_gradient(lambda w: w[keys] * shares[..., None], before, gradient, dy)
    expected = before.copy()
    np.add.at(expected, keys, 0.5 * shares[..., None] * dy)
    assert_close(got.gradWeight, expected)


@given(rows=small, width=widths, count=small, p=st.sampled_from([0.5, 1, 2, 3.5]))
@example(rows=1500, width=83, count=2000, p=2)
def test_renorm(rows, width, count, p):
    idx, w = picks(1, rows, count), signed(2, rows, width)
    norms = np.linalg.norm(w, p, axis=1)
    limit = np.median(norms)
    expected = w.copy()
    expected[idx] *= np.where(norms > limit, limit / (norms + 1e-7), 1)[idx, None]
    limit *= 1 + 1e-14  # a row may lie on the limit, and NumPy's norm rounds otherwise
    assert_close(
        run("LookupTable_renorm", idx=idx, weight=w, maxNorm=limit, normType=p).weight, expected
    )


@given(batch=small, each=small, columns=small, out=widths, legacy=flags)
@example(batch=50, each=30, columns=700, out=70, legacy=False)
@example(batch=200, each=50, columns=3000, out=3, legacy=True)
def test_sparse_linear(batch, each, columns, out, legacy):
    column = picks(1, columns, batch, each)
    value = signed(2, batch, each) * (picks(3, 4, batch, each) > 0)
    row = np.indices(column.shape)[0]
    x = np.zeros((batch, columns))
    np.add.at(x, (row, column), value)
    used = np.isin(range(columns), column[value != 0])
    shuffled = np.random.default_rng(4).permutation(
        np.stack([row, column, value], -1).reshape(-1, 3)
    )
    entries = np.stack([column, value], -1) if legacy else shuffled

    def call(phase, **given):
        phase = f"legacy{phase[0].upper()}{phase[1:]}" if legacy else phase
        return run(f"SparseLinear_{phase}", **given)

    (w, dw), (b, db), dy = signed(5, 2, out, columns), signed(6, 2, out), signed(7, batch, out)
    y = call("updateOutput", input=entries, output=dy * np.nan, weight=w, bias=b).output
    assert_close(y, x @ w.T + b)

    gradients = {"gradWeight": dw, "gradBias": db}
    settings = {"weightDecay": 0.25, "scale": 2}
    got = call("accGradParameters", input=entries, gradOutput=dy, weight=w, **gradients, **settings)
    assert_gradient(lambda w: x @ w.T, w, (got.gradWeight - dw - 0.25 * w) / 2, dy)
    assert_close(got.gradBias, db + 2 * dy.sum(0))

    got = call(
        "updateParameters", weight=w, bias=b, lastInput=entries, learningRate=0.5, **gradients
    )
    assert_close(got.weight, w - 0.5 * dw * used)
    assert_close(got.bias, b - 0.5 * db)

    got = call("zeroGradParameters", lastInput=entries, **gradients)
    np.testing.assert_array_equal(got.gradWeight, dw * ~used)
    assert not got.gradBias.any()


@pytest.mark.parametrize("field", [0, 1])
@pytest.mark.parametrize("index", [np.nan, np.inf, -np.inf, 0.5, -0.5, -1, 3, 2.0**63, 1e30])
def test_indices_held_in_floats_are_checked(field, index, dtype):
    entries = np.array([[0, 1, 2], [1, 2, 3]], dtype)
    entries[1, field] = index
    w, b, y = np.ones((2, 3), dtype), np.ones(2, dtype), np.zeros((3, 2), dtype)
    with pytest.raises(IndexError, match=f"input holds {('row', 'column')[field]}"):
        backend.SparseLinear_updateOutput(entries, y, w, b)
    assert not y.any()

    entries[1, 2] = 0  # padding
    backend.SparseLinear_updateOutput(entries, y, w, b)
    assert y.tolist() == [[3, 3], [1, 1], [1, 1]]


def test_without_entries_only_the_bias_moves():
    w, b = signed(1, 2, 3), signed(2, 2)
    given = {"weight": w, "bias": b, "gradWeight": w, "gradBias": b, "learningRate": 1}
    got = evaluate("SparseLinear_updateParameters", lastInput=np.empty((0, 3)), **given)
    np.testing.assert_array_equal(got.weight, w)
    assert not got.bias.any()


def normalise(table, rows, values, train):
    table, values = table.copy(), values.copy()
    for e, (row, v) in enumerate(zip(rows, values, strict=True)):
        header = table[row]
        if train:
            header[:3] = (abs(v), 1 / abs(v), 1) if abs(v) > header[0] else (*header[:2], 1)
        values[e] = (np.sign(v) if abs(v) > header[0] else v * header[1]) + header[3]
    return table, values


def descend(table, rows, gradients, out, decay, rate):
    table = table.copy()
    for row, gradient in zip(rows, gradients, strict=True):
        w, k = table[row, -out:], 1
        if table.shape[1] > out:
            k = table[row, 2]
            table[row, 3] -= k * rate * gradient[:out] @ w
        w -= k * (decay * w + rate * gradient[-out:])
    return table


@given(batch=small, rows=small, out=widths, normalised=flags, train=flags)
@example(batch=200, rows=500, out=70, normalised=False, train=True)
@example(batch=200, rows=500, out=35, normalised=True, train=True)
@example(batch=900, rows=2000, out=1, normalised=True, train=False)
@example(batch=900, rows=2000, out=1, normalised=False, train=False)
def test_index_linear(batch, rows, out, normalised, train):
    sizes = picks(1, 12, batch)
    sample = np.repeat(range(batch), sizes)
    used, values = picks(2, rows, len(sample)), signed(3, len(sample))
    w, b, dy = signed(4, rows, 4 * normalised + out), signed(5, out), signed(6, batch, out)
    if normalised:
        w[:, :3] = abs(w[:, :3])
    entries = {"keys": used + 5, "keysOffset": -5, "values": values, "sizes": sizes}
    layer = {"weight": w, "bias": b}

    got = run(
        "IndexLinear_updateOutput", cumSumSizes=sizes.cumsum(), train=train, **entries, **layer
    )
    trained, scaled = normalise(w, used, values, train) if normalised else (w, values)
    x = np.zeros((batch, rows))
    np.add.at(x, (sample, used), scaled)
    assert_close(got.output, x @ w[:, -out:] + b)
    assert_close(got.weight, trained)
    assert_close(got.normalizedValues, scaled if normalised else [])

    settings = {"gradOutput": dy, "weightDecay": 0.125, "scale": 0.25}
    got = run("IndexLinear_accGradParameters", gradBias=b, **entries, **layer, **settings)
    g = 0.25 * dy[sample]
    dw, db = np.hstack([g] * normalised + [values[:, None] * g]), 0.25 * dy.sum(0)
    assert_close(got.gradWeight, dw)
    assert_close(got.gradBias, b + db)

    step = {"runningKeys": used + 5, "keysOffset": -5, "weightDecay": 0.125, "learningRate": 0.5}
    got = run("IndexLinear_updateParameters", gradWeight=dw, gradBias=db, **layer, **step)
    assert_close(got.weight, descend(w, used, dw, out, 0.125, 0.5))
    assert_close(got.bias, b - 0.5 * db)

    got = run("IndexLinear_accUpdateGradParameters", **entries, **layer, **settings)
    expected = descend(w, used, dw, out, 0.125, 1)
    if normalised and out == 1:
        expected[used, 2] = 0
    assert_close(got.weight, expected)
    assert_close(got.bias, b - db)


def test_key_plus_offset_does_not_wrap():
    w, b, lowest = np.ones((3, 1)), np.ones(1), -(2**63)
    with pytest.raises(IndexError, match="keysOffset"):
        backend.IndexLinear_updateParameters(w[:1], b, w, b, np.array([lowest]), None, lowest, 0, 1)


@pytest.mark.parametrize("layout", [np.s_[:, :], np.s_[::-1, ::2]])
def test_updates_leave_the_rest_of_a_table_unvisited(layout):
    """A page that is only read or written becomes a minor fault, so visits can be counted."""
    resource = pytest.importorskip("resource")
    pages = mmap.mmap(-1, 2**28)
    table = np.frombuffer(pages).reshape(-1, 8)[layout]
    width, keys = table.shape[1], np.array([7, len(table) - 1, 7])
    ones, bias, entries = np.ones((3, width)), np.zeros(width), np.c_[range(3), keys, np.ones(3)]

    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    backend.LookupTable_accGradParameters(keys, ones, table, None, None, None, True, -1, 1)
    backend.LookupTable_renorm(keys, table, 100, 2)
    backend.IndexLinear_updateParameters(ones, ones[0], table, bias, keys, None, 0, 0, -1)
    backend.SparseLinear_updateOutput(entries, ones, table.T, bias)
    backend.SparseLinear_zeroGradParameters(table.T, bias, entries)
    faults = resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before

    assert ones[:, 0].tolist() == [4, 3, 4]
    assert not table[keys].any()
    assert faults < len(pages) / mmap.PAGESIZE / 100
