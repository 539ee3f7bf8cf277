"""The gradients of elementwise functions, on THNN's routines."""

from collections.abc import Callable
from typing import Any

from thnn._memory import empty_like
from thnn._typing import Array
from thnn.ops._arithmetic import multiply
from thnn.ops._op import Backward, Op, gradient_of, inner
from thnn.ops._routine import Routine
from thnn.ops._rules import Values

Curvature = Callable[..., Values] | None
"""The derivative of a slope by the array that it is computed from, given that and the settings.

It is None if the slope is constant in pieces.
"""

SLOPES: list[Op] = []


def slope(
    function: Op,
    call: Routine,
    curvature: Curvature = None,
    *,
    of_output: bool | Callable[..., bool] = False,
) -> Op:
    """Give a function its gradient, and return the op of that.

    `call(kept, dy, dx, *settings)` computes it, where `kept` is the function's input or output.
    The output costs no memory if the next op keeps it anyway. Whether it will do may depend on the
    settings.
    """

    def definition(dy: Array, kept: Array, *, settings: tuple[Any, ...] = ()) -> Array:
        dx = empty_like(kept)
        call(kept, dy, dx, *settings)
        return dx

    definition.__name__ = f"{function.__name__} gradient"
    SLOPES.append(sloped := inner(native=True)(definition))

    @gradient_of(function)
    def _(y: Values, x: Values, **settings: Any) -> Backward:
        values = tuple(settings.values())
        kept = y if (of_output(*values) if callable(of_output) else of_output) else x
        return lambda dy: sloped(dy, kept, settings=values)

    @gradient_of(sloped)
    def _(dx: Values, dy: Values, kept: Values, *, settings: tuple[Any, ...]) -> Backward:
        return lambda outer: (
            lambda: sloped(outer, kept, settings=settings),
            curvature and (lambda: multiply(multiply(outer, dy), curvature(kept, *settings))),
        )

    return sloped


def from_input(function: Op, routine: Routine, *more: Any, **options: Any) -> None:
    """For a routine that takes `(input, gradOutput, gradInput, *the op's settings, *more)`."""
    slope(function, lambda *arguments: routine(*arguments, *more), **options)


def from_output(function: Op, routine: Routine, *, curvature: Curvature) -> None:
    """For a routine that takes `(gradOutput, gradInput, output, *the op's settings)`."""
    slope(function, lambda y, dy, dx, *rest: routine(dy, dx, y, *rest), curvature, of_output=True)
