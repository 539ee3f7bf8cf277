"""Differentiation of whole functions."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from thnn._typing import Array
from thnn.autograd._trace import (
    NESTED,
    Gradients,
    Slot,
    Tape,
    Traced,
    accumulate,
    propagate,
    value_of,
)
from thnn.autograd._tree import arrays_in, map_tree
from thnn.dynamic import Tensor
from thnn.ops._inner import as_operand

Output = TypeVar("Output")


def watch(tape: Tape, leaf: Any) -> Traced:
    if isinstance(leaf, Traced) and leaf._tape.recording:
        raise TypeError(f"vjp: {NESTED}")
    try:
        array = as_operand(leaf)
    except TypeError as error:
        raise TypeError(f"vjp: {error}") from None
    return Traced(float(array) if type(array) is int else array, tape)


def memory_of(array: Array) -> int:
    return id(array.base if isinstance(array.base, np.ndarray) else array)


def vjp(f: Callable[..., Output], *args: Any) -> tuple[Output, Callable[[Any], tuple[Any, ...]]]:
    """Return `f(*args)` and its pullback.

    Arguments and the output may be arrays, tensors, or nested lists, tuples and dicts of them.
    `pullback(grad_output)` takes a value shaped like the output, and returns a tuple with the
    gradient of each argument, in that argument's form. It may be called any number of times, for as
    long as the arguments and the output have not been written to.
    """
    tape = Tape()
    try:
        traced = map_tree(functools.partial(watch, tape), args)
        watched = arrays_in(traced)
        traced_output = f(*traced)
    finally:
        tape.recording = False
    results = arrays_in(traced_output)
    if any(isinstance(y, Traced) and y._tape.recording for y in results):
        raise TypeError(f"vjp: {NESTED}")
    inputs = [x._slot for x in watched]
    outputs = [y._slot if isinstance(y, Traced) and y._tape is tape else None for y in results]
    output: Output = map_tree(value_of, traced_output)
    # A value that escaped from f holds the tape, and should not keep every step's arrays with it.
    steps, tape.steps = tape.steps, []
    form = map_tree(lambda leaf: leaf, args)
    # A user's backward may return its input or its output as the gradient.
    given_memory = {memory_of(x._value) for x in watched + results if isinstance(x, Traced)}

    def pullback(grad_output: Any) -> tuple[Any, ...]:
        gradients: Gradients = {}
        taken = set(given_memory)
        output_slots, input_slots = iter(outputs), iter(inputs)

        def seed(result: Any, gradient: Any) -> Any:
            slot = next(output_slots)
            if slot is not None and gradient is not None:
                accumulate(gradients, slot, gradient, "it")
                taken.add(memory_of(np.asarray(gradient)))
            return result

        def collect(leaf: Any) -> Any:
            gradient = own_gradient(gradients, next(input_slots), taken)
            return Tensor(gradient) if isinstance(leaf, Tensor) else gradient

        with np.errstate(all="ignore"):
            try:
                map_tree(seed, output, grad_output)
            except ValueError as error:
                raise ValueError(
                    f"pullback: grad_output does not fit the output: {error}"
                ) from None
            propagate(steps, gradients)
        return tuple(map_tree(collect, form))

    return output, pullback


def own_gradient(gradients: Gradients, slot: Slot, taken: set[int]) -> Array:
    """Return a gradient that the caller may write to without changing any other array."""
    gradient = gradients.get(slot)
    if gradient is None:
        return np.zeros(slot.shape, slot.dtype)
    if memory_of(gradient) in taken or not gradient.flags.writeable:
        return gradient.copy()
    taken.add(memory_of(gradient))
    return gradient


def value_and_grad(
    f: Callable[..., Output], argnums: int | Sequence[int] = 0
) -> Callable[..., tuple[Output, Any]]:
    """Return a function that gives `f`'s value, which must be one number, and its gradient.

    That is with respect to the positional argument `argnums`, or a tuple for a sequence of them.
    """
    wanted = list(argnums) if isinstance(argnums, Sequence) else [argnums]

    def evaluate(*args: Any, **keywords: Any) -> tuple[Output, Any]:
        positions = {i % len(args) for i in wanted if -len(args) <= i < len(args)}
        if len(positions) != len(wanted):
            raise ValueError(
                f"argnums is {argnums}, expected distinct ones of {len(args)} arguments"
            )

        def restricted(*traced: Any) -> Output:
            given = list(args)
            for position, value in zip(wanted, traced, strict=True):
                given[position] = value
            return f(*given, **keywords)

        value, pullback = vjp(restricted, *(args[position] for position in wanted))
        results = list(map(np.asarray, arrays_in(value)))
        if len(results) != 1 or results[0].size != 1:
            shapes = [result.shape for result in results]
            raise ValueError(f"the function returned shapes {shapes}, expected one number; use vjp")
        gradients = pullback(map_tree(lambda _: np.array(1, ndmin=results[0].ndim), value))
        return value, gradients if isinstance(argnums, Sequence) else gradients[0]

    return evaluate


def grad(f: Callable[..., Any], argnums: int | Sequence[int] = 0) -> Callable[..., Any]:
    """Return a function that gives the gradient of `f`, as `value_and_grad` does."""
    both = value_and_grad(f, argnums)
    return lambda *args, **keywords: both(*args, **keywords)[1]
