"""What tests of every layer share."""

import ctypes
import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np

import thnn
from tests.emulator import Emulator
from thnn.backend import _runtime

ROOT = Path(__file__).resolve().parent.parent
LIBRARY_PATH = next(Path(thnn.get_library_dir()).glob("libthnn.*0*"))
if "THNN_EMULATOR" in os.environ:
    LIBRARY = Emulator(os.environ["THNN_EMULATOR"])
    LIBRARY.stand_in_for_backend()
else:
    # Through the extension, to reach the library that it uses even if another was preloaded.
    LIBRARY = ctypes.CDLL(_runtime.__file__)
    LIBRARY.thnn_private_use_isa.restype = ctypes.c_bool
DEFAULT_ISA = thnn.build_info()["isa"]
TOLERANCE = {"float64": 1e-10, "float32": 1e-4, "int64": 0}


@contextmanager
def using_isa(name):
    """Run under an ISA, and tell whether this machine has it."""
    try:
        yield LIBRARY.thnn_private_use_isa(name.encode())
    finally:
        LIBRARY.thnn_private_use_isa(DEFAULT_ISA.encode())


def has_isa(name):
    with using_isa(name) as available:
        return available


ISAS = [name for name in ("baseline", "avx2", "avx512", "neon") if has_isa(name)]


@contextmanager
def using_threads(count):
    thnn.set_num_threads(count)
    try:
        yield
    finally:
        thnn.set_num_threads(None)


# As the bits of conv_method.
CONVOLUTION_METHODS = {
    **{name: 1 << bit for bit, name in enumerate(["patches", "stencils", "product", "scatter"])},
    "plain tiles": 1 << 4,
    **{f"{taps}x{taps}": 1 << (3 + taps) for taps in range(2, 6)},
    **{f"1x{taps}": 1 << (7 + taps) for taps in range(2, 6)},
    **{f"{taps}x1": 1 << (11 + taps) for taps in range(2, 6)},
}
KINDS_OF_METHOD = {"direct": (1 << 5) - 1, "winograd": (1 << 17) - (1 << 5)}


@contextmanager
def using_convolution(method):
    """Force a method, or one of a kind, wherever the shape allows it."""
    LIBRARY.thnn_private_allow_convolution((CONVOLUTION_METHODS | KINDS_OF_METHOD)[method])
    try:
        yield
    finally:
        thnn.set_fast_convolution(True)


def python(code, **environment):
    """Run code in a new interpreter, and return the finished process."""
    return subprocess.run(
        [sys.executable, "-c", code],
        env=os.environ | environment,
        cwd=ROOT,
        capture_output=True,
        text=True,
        timeout=300,
        check=False,
    )


def printed(code, **environment):
    """Return the words that code prints in a new interpreter, where it must succeed."""
    process = python(code, **environment)
    assert process.returncode == 0, process.stderr
    return process.stdout.split()


def assert_close(got, expected, name="result"):
    """Compare each element, relative to its own size plus the array's typical one.

    Indices, NaN and infinities must match exactly.
    """
    got, expected = np.asarray(got), np.asarray(expected)
    assert got.shape == expected.shape, f"{name} has shape {got.shape}, not {expected.shape}"
    if got.size == 0:
        return
    tolerance = TOLERANCE[got.dtype.name]
    with np.errstate(invalid="ignore"):
        error = np.abs(got - expected)
    if error.max() <= 0.1 * tolerance:  # within the least bound that any element can have
        return
    size = np.where(np.isfinite(expected), np.abs(expected), 0.0)
    bound = tolerance * (size + max(np.clip(size.mean(), 0.1, 10), np.median(size)))
    good = (error <= bound) | (got == expected)
    wrong = np.argwhere(~(good | (np.isnan(got) & np.isnan(expected))))
    at = tuple(wrong[0].tolist()) if len(wrong) else None
    assert at is None, f"{name}{at} is {got[at]}, not {expected[at]} ({len(wrong)} differ)"


def signed(seed, *shape):
    """Return seeded float64 values of both signs, which float32 holds exactly."""
    return np.random.default_rng(seed).standard_normal(shape, np.float32).astype(np.float64)


def assert_gradient(function, point, gradient, grad_output, step=1e-6):
    """Check `gradient`, the pullback of `grad_output`, by a central difference along one line."""
    assert gradient.shape == point.shape
    direction = signed(99, *point.shape)
    change = function(point + step * direction) - function(point - step * direction)
    terms = gradient * direction
    measured = np.sum(change * grad_output) / (2 * step)
    scale = np.linalg.norm(terms.ravel()) + np.linalg.norm(np.ravel(grad_output))
    precision = 1e-6 if gradient.dtype == np.float64 else 1e-4
    assert abs(terms.sum() - measured) <= precision * scale, f"{terms.sum()} is not {measured}"
