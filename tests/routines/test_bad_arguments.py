"""Spoils each argument of each routine in turn, starting from calls that are valid.

A spoilt call must raise the right exception and write nothing, or else be a valid call and give
the right answer.
"""

import numpy as np
import pytest

import thnn
from tests.routines.harness import (
    LAYOUTS,
    ROUTINES,
    Fenced,
    blank,
    call_once,
    is_written,
    off_limits,
)
from tests.routines.recorded import CALLS
from tests.routines.samples import EXTENSION_SAMPLES, empty_batch
from tests.support import assert_close

REFUSALS = (TypeError, ValueError, IndexError)
HUGE = (2**31 - 1, 2**31, 2**62, 2**63 - 1, -(2**63))


def samples(name):
    """Return a few valid calls: the first recorded one, and those with other flags or absences."""
    if name in EXTENSION_SAMPLES:
        return EXTENSION_SAMPLES[name]
    kinds = {}
    for call in CALLS[name]:
        kind = tuple(v for v in call.given.values() if v is None or isinstance(v, bool))
        if not call.raises:
            kinds.setdefault(kind, call.given)
    return list(kinds.values())[:4]


class Trial:
    """A valid call with arrays for all its tensors, and ways to repeat it with changes."""

    def __init__(self, name, given):
        self.name = name
        self.expected = call_once(name, given, np.float64)
        # An output that this call leaves alone stays empty.
        self.idle = {key for key, value in self.expected.items() if value.shape == (0,)}
        self.given = {key: blank(value) for key, value in self.expected.items()} | given
        self.arguments = {argument.name: argument for argument in ROUTINES[name].arguments}
        self.tensors = [
            key
            for key, value in self.given.items()
            if isinstance(value, np.ndarray) and value.size and key not in self.idle
        ]
        self.written = [key for key in self.tensors if is_written(self.arguments[key], given)]

    def of_type(self, ctype):
        return [key for key, argument in self.arguments.items() if argument.ctype == ctype]

    def attempt(self, **changes):
        """Make the call with changes. Return its exception, or else its results."""
        passed = dict.fromkeys(self.arguments) | self.given
        fences = {
            key: Fenced(value, written=key in self.written)
            for key, value in passed.items()
            if isinstance(value, np.ndarray) and key not in changes
        }
        passed |= {key: fence.array for key, fence in fences.items()}
        for key in self.of_type("thnn_generator"):
            passed[key] = None if passed[key] is None else thnn.Generator(passed[key])
        passed |= changes
        before = {key: v.tobytes() for key, v in changes.items() if isinstance(v, np.ndarray)}
        try:
            with off_limits(fences.values()):
                getattr(thnn.backend, self.name)(**passed)
        except REFUSALS as error:
            assert str(error).startswith(f"{self.name}: ")
            assert all(fence.untouched() for fence in fences.values()), f"wrote before {error}"
            assert all(changes[key].tobytes() == old for key, old in before.items())
            return error
        assert all(fence.fence_intact() for fence in fences.values())
        return {key: passed[key] for key in self.written}

    def refuses(self, kind, key, value):
        outcome = self.attempt(**{key: value})
        assert type(outcome) is kind, f"{key} = {value!r} gave {outcome!r}"
        assert key.rstrip("_") in str(outcome)

    def assert_unchanged(self, outcome):
        assert not isinstance(outcome, Exception), outcome
        for key, value in outcome.items():
            assert_close(value, self.expected[key], key)

    def refuses_or_is_sound(self, key, value):
        """A change may leave a valid call. Its results then follow from its arguments alone."""
        outcome = self.attempt(**{key: value.copy() if isinstance(value, np.ndarray) else value})
        if isinstance(outcome, Exception):
            assert not isinstance(outcome, TypeError), outcome
            return
        given = self.given | {key: value}
        for other in self.of_type("thnn_out"):
            if given[other] is not None:
                given[other] = np.ones_like(given[other])
        again = call_once(self.name, given, np.float64, LAYOUTS)
        for other, result in outcome.items():
            assert_close(again[other], result, f"{other} after {key} = {value!r}")


@pytest.fixture(params=ROUTINES)
def trials(request):
    return [Trial(request.param, given) for given in samples(request.param)]


def unaligned(value):
    moved = np.ndarray(value.shape, value.dtype, bytearray(value.nbytes + 1), offset=1)
    moved[...] = value
    return moved


def test_tensors_of_the_wrong_kind(trials):
    for trial in trials:
        for key in trial.tensors:
            value = trial.given[key]
            swapped = value.astype(value.dtype.newbyteorder())
            other = np.ones(value.shape, np.int64 if value.dtype.kind == "f" else np.float64)
            for wrong in (value.tolist(), 1.0, np.ones(value.shape, np.int32), swapped):
                trial.refuses(TypeError, key, wrong)
            outcome = trial.attempt(**{key: other})
            if isinstance(outcome, Exception):
                trial.refuses(TypeError, key, other)
                trial.refuses(ValueError, key, unaligned(value))
            else:  # an optional tensor that these flags leave unread
                assert trial.arguments[key].optional or "not read" in trial.arguments[key].text
                trial.assert_unchanged(outcome)
            if not trial.arguments[key].optional and isinstance(outcome, Exception):
                trial.refuses(TypeError, key, None)


def test_mixed_precision(trials):
    for trial in trials:
        floating = [key for key in trial.tensors if trial.given[key].dtype.kind == "f"]
        for key in floating if len(floating) > 1 else ():
            outcome = trial.attempt(**{key: trial.given[key].astype(np.float32)})
            if not isinstance(outcome, TypeError):
                assert trial.arguments[key].optional or "not read" in trial.arguments[key].text
                trial.assert_unchanged(outcome)


def test_read_only_tensors(trials):
    for trial in trials:
        for key in trial.tensors:
            frozen = trial.given[key].copy()
            frozen.flags.writeable = False
            unchanged = key not in trial.written or np.array_equal(frozen, trial.expected[key])
            outcome = trial.attempt(**{key: frozen})
            if key in trial.written and not (unchanged and isinstance(outcome, dict)):
                trial.refuses(ValueError, key, frozen)
            else:
                trial.assert_unchanged(outcome)


def reshapings(value):
    yield value[..., None]
    yield value[None]
    yield value.reshape((1,) * (17 - value.ndim) + value.shape)
    yield value[(0,) * value.ndim + (...,)]
    for axis in range(value.ndim):
        yield value.take(0, axis)[...]
        for length in (0, value.shape[axis] - 1, value.shape[axis] + 1):
            yield value.take(range(length), axis, mode="wrap")


def test_wrong_shapes(trials):
    for trial in trials:
        for key in trial.tensors:
            for wrong in reshapings(trial.given[key]):
                trial.refuses_or_is_sound(key, np.asarray(wrong))


def test_wrong_index_values(trials):
    for trial in trials:
        for key in trial.tensors:
            if trial.given[key].dtype.kind == "i" and key not in trial.written:
                for number in (-2, 10**6, *HUGE):
                    wrong = trial.given[key].copy()
                    wrong.flat[0] = number
                    outcome = trial.attempt(**{key: wrong})
                    assert isinstance(outcome, (IndexError, ValueError)), f"{key} took {number}"


def test_wrong_settings(trials):
    for trial in trials:
        for key in trial.of_type("int64_t") + trial.of_type("thnn_per_axis"):
            for number in (0, -1, -7, 1000, *HUGE):
                trial.refuses_or_is_sound(key, number)
            trial.refuses(ValueError, key, 2**64)
            trial.refuses(TypeError, key, 1.0)
        for key in trial.of_type("double"):
            for number in (0.0, -1.0, 1e300, np.inf, np.nan):
                trial.refuses_or_is_sound(key, number)
        for key in trial.of_type("double") + trial.of_type("bool") + trial.of_type("int64_t"):
            trial.refuses(TypeError, key, None)
            trial.refuses(TypeError, key, "1")


def test_overlapping_tensors(trials):
    """An output on top of an input is right as if they were apart. Two results cannot share."""
    for trial in trials:
        for key in trial.written:
            for other in trial.tensors:
                first, second = trial.given[key], trial.given[other]
                if other == key or first.dtype != second.dtype:
                    continue
                for shift in {0, min(1, second.size - 1)}:
                    block = np.zeros(first.size + second.size + 1, first.dtype)
                    result = block[shift:][: first.size].reshape(first.shape)
                    beneath = block[: second.size].reshape(second.shape)
                    result[...] = first
                    beneath[...] = second
                    apart = trial.attempt(**{key: result.copy(), other: beneath.copy()})
                    outcome = trial.attempt(**{key: result, other: beneath})
                    if isinstance(outcome, Exception):
                        assert other in trial.written or type(outcome) is type(apart), outcome
                    else:
                        for name in {key, other} & outcome.keys() & {*trial.of_type("thnn_inout")}:
                            only_read = np.array_equal(trial.given[name], trial.expected[name])
                            if only_read and other in trial.written:  # the real result replaced it
                                del outcome[name]
                        for name, value in outcome.items():
                            assert_close(value, apart[name], f"{name} with {key} on {other}")


def test_results_that_overlap_themselves(trials):
    for trial in trials:
        for key in trial.written:
            value = trial.given[key]
            if value.size > 1 and not np.array_equal(value, trial.expected[key]):
                one_cell = np.lib.stride_tricks.as_strided(value.copy(), strides=(0,) * value.ndim)
                trial.refuses(ValueError, key, one_cell)


def test_empty_batch(trials):
    """The results are empty or a loss of 0, and whatever accumulates stays as it was."""
    for trial in trials:
        outputs = [key for key in trial.of_type("thnn_out") if trial.given[key] is not None]
        given = empty_batch(trial.name, {k: v for k, v in trial.given.items() if k not in outputs})
        if given is None:
            continue
        for key, result in call_once(trial.name, given, np.float64).items():
            if key in trial.of_type("thnn_inout"):
                np.testing.assert_array_equal(result, given[key])
            else:
                assert not result.any(), key
