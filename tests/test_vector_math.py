"""exp, log and their kin in the vector layer, against higher precision."""

import ctypes
import math

import numpy as np
import pytest

from tests.support import LIBRARY

FUNCTIONS = ["exp", "expm1", "log", "log1p", "tanh"]


def compute(name, x):
    y = x.copy()
    code = int(x.dtype == np.float64)
    size, data = ctypes.c_int64(y.size), ctypes.c_void_p(y.ctypes.data)
    assert LIBRARY.thnn_private_math(name.encode(), code, size, data) & 0xFF
    return y


def reference(name, x):
    wider = np.float64 if x.dtype == np.float32 else np.longdouble
    if np.finfo(wider).nmant <= np.finfo(x.dtype).nmant:
        pytest.skip("this platform has no type wider than float64")
    with np.errstate(all="ignore"):
        return getattr(np, name)(x.astype(wider))


def arguments(dtype):
    """Return numbers of every exponent, and many where the functions change their method."""
    random, info = np.random.default_rng(0), np.finfo(dtype)
    anything = random.integers(0, 256, 200_000 * info.bits // 8, np.uint8).view(dtype)
    overflow, underflow = np.log(info.max), np.log(info.smallest_subnormal)
    ranges = [(-1, 1), (-0.01, 0.01), (0.5, 3), (-45, 45), (overflow - 2, overflow + 1)]
    ranges += [(underflow - 2, np.log(info.tiny) + 2), (0, info.tiny), (-1, -0.999)]
    dense = [random.uniform(low, high, 100_000).astype(dtype) for low, high in ranges]
    return np.concatenate([anything[np.isfinite(anything)], *dense])


@pytest.mark.parametrize("name", FUNCTIONS)
def test_error_is_within_3_ulp(name, isa, dtype):
    x = arguments(dtype)
    got, exact = compute(name, x), reference(name, x)
    with np.errstate(all="ignore"):
        rounded = exact.astype(dtype)
        finite = np.isfinite(rounded)
        ulps = np.abs(got - exact)[finite] / np.spacing(np.abs(rounded[finite]))
    np.testing.assert_array_equal(got[~finite], rounded[~finite])
    assert ulps.max() <= 3, f"{ulps.max()} ULP at {x[finite][ulps.argmax()]!r}"


@pytest.mark.parametrize("name", FUNCTIONS)
def test_special_values_are_exact(name, isa, dtype):
    least = np.finfo(dtype).smallest_subnormal
    special = [np.nan, np.inf, -np.inf, 0.0, -0.0, -least, *[least, 3 * least] * (name != "log")]
    x = np.array(special + [1] * (name == "log") + [-1, -2] * name.startswith("log"), dtype)
    got, expected = compute(name, x), reference(name, x).astype(dtype)
    np.testing.assert_array_equal(got, expected)
    numbers = ~np.isnan(expected)
    np.testing.assert_array_equal(np.signbit(got[numbers]), np.signbit(expected[numbers]))


@pytest.mark.parametrize("name", ["sin", "cos"])
def test_waves_are_within_3_ulp(name, isa, dtype):
    far = np.random.default_rng(1).uniform(-1, 1, (2, 100_000)) * [[1e4], [5e6]]
    near_zeros = np.arange(6000) * np.pi / 2
    x = np.concatenate([arguments(dtype), *far, near_zeros]).astype(dtype)
    exact = reference(name, x)
    assert (np.abs(compute(name, x) - exact) / np.spacing(np.abs(exact.astype(dtype)))).max() <= 3
    assert np.isnan(compute(name, np.array([np.nan, np.inf, -np.inf], dtype))).all()


def test_erf_is_within_4_ulp(isa, dtype):
    """Python's own is good to 1."""
    x = np.append(arguments(dtype)[::7], np.array([np.inf, -np.inf], dtype))
    exact = np.array([*map(math.erf, x.tolist())])
    assert (np.abs(compute("erf", x) - exact) / np.spacing(np.abs(exact.astype(dtype)))).max() <= 4
