"""Differentiation of whole functions."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from thnn.autograd._trace import Gradients, Slot, Tape, Traced, accumulate, propagate
from thnn.autograd._tree import arrays_in, map_tree
from thnn.dynamic import Tensor
from thnn.ops._inner import Interceptor, as_stand_ins

Output = TypeVar("Output")

MISFIT = "pullback: grad_output does not fit the output: "


def watch(tape: Tape, leaf: Any) -> Traced:
    try:
        (array,) = as_stand_ins([settled(leaf)])
    except TypeError as error:
        raise TypeError(f"vjp: {error}") from None
    return Traced(float(array) if type(array) is int else array, tape)


def settled(value: Any) -> Any:
    """Take off the traces of differentiations that are over."""
    while isinstance(value, Traced) and not value._tape.recording:
        value = value._value
    return value


def memory_of(array: Any) -> int:
    return id(array.base if isinstance(getattr(array, "base", None), np.ndarray) else array)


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
    inputs = [x._slot for x in watched]
    outputs = [y._slot if isinstance(y, Traced) and y._tape is tape else None for y in results]
    output: Output = map_tree(settled, traced_output)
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
                gradient = settled(gradient)
                accumulate(gradients, slot, gradient, "it")
                if not isinstance(gradient, Interceptor):
                    taken.add(memory_of(np.asarray(gradient)))
            return result

        def collect(leaf: Any) -> Any:
            gradient = own_gradient(gradients, next(input_slots), taken)
            wrapped = isinstance(leaf, Tensor) and isinstance(gradient, np.ndarray)
            return Tensor(gradient) if wrapped else gradient

        with np.errstate(all="ignore"):
            try:
                map_tree(seed, output, grad_output)
            except ValueError as error:
                raise ValueError(f"{MISFIT}{error}") from None
            propagate(steps, gradients)
        return tuple(map_tree(collect, form))

    return output, pullback


def own_gradient(gradients: Gradients, slot: Slot, taken: set[int]) -> Any:
    """Return a gradient that the caller may write to without changing any other array."""
    gradient = gradients.get(slot)
    if gradient is None:
        return np.zeros(slot.shape, slot.dtype)
    if isinstance(gradient, Interceptor):
        return gradient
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
        shapes = [getattr(result, "shape", ()) for result in as_stand_ins(arrays_in(value))]
        if len(shapes) != 1 or math.prod(shapes[0]) != 1:
            raise ValueError(f"the function returned shapes {shapes}, expected one number; use vjp")
        gradients = pullback(map_tree(lambda _: np.ones(shapes[0]), value))
        return value, gradients if isinstance(argnums, Sequence) else gradients[0]

    return evaluate


def grad(f: Callable[..., Any], argnums: int | Sequence[int] = 0) -> Callable[..., Any]:
    """Return a function that gives the gradient of `f`, as `value_and_grad` does."""
    both = value_and_grad(f, argnums)
    return lambda *args, **keywords: both(*args, **keywords)[1]


def jvp(f: Callable[..., Output], primals: Any, tangents: Any) -> tuple[Output, Output]:
    """Return `f(*primals)`, and its derivative in the direction of `tangents`.

    `primals` is a tuple of arguments, or else the only one. `tangents` has the same form, with None
    for an array that stays as it is. The derivative has the form of the output.
    """
    if not isinstance(primals, tuple):
        primals, tangents = (primals,), (tangents,)
    output, pullback = vjp(f, *primals)

    def blank(y: Any) -> Any:
        return np.zeros(getattr(y, "shape", ()), getattr(y, "dtype", float))

    # A pullback is linear, so its own pullback is the same everywhere, and is the derivative.
    pushforward = vjp(pullback, map_tree(blank, output))[1]
    try:
        return output, pushforward(tangents)[0]
    except ValueError as error:
        cause = str(error).removeprefix(MISFIT)
        raise ValueError(f"jvp: tangents do not fit primals: {cause}") from None
