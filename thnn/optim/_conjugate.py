"""Nonlinear conjugate gradients, by the method of Carl Rasmussen's `minimize`."""

from typing import NamedTuple

import numpy as np

from thnn._arrays import add_scaled
from thnn._typing import Array
from thnn.optim._call import Call, Objective, Table, dot
from thnn.optim._nest import takes_nests


@takes_nests
def cg(
    opfunc: Objective, x: Array, config: Table | None = None, state: Table | None = None
) -> tuple[Array, list[float], int]:
    """Minimise in place by Polak-Ribière steps, until a line search fails or `maxEval` is spent.

    Returns `x`, the values of `f` at the start and after each step, and the count of evaluations.

    `config` has `maxIter` (20 evaluations for each line search), `maxEval` (1.25 times that), the
    Wolfe-Powell constants `rho` (0.01) and `sig` (0.5), the margin `int` (0.1) of a bracket, the
    limit `ext` (3) on extrapolation, and the limit `ratio` (100) on the growth of the first step.
    Each call starts afresh, so `state` keeps nothing.
    """
    call = Call("cg", x, config, state)
    per_search, ratio = call.number("maxIter", 20), call.number("ratio", 100)
    allowed = call.number("maxEval", 1.25 * per_search)
    search = LineSearch(call, opfunc)

    value, gradient = call.evaluate(opfunc)
    values, gradient = [value], gradient.copy()
    direction = -gradient
    slope = dot(gradient, direction)
    step: float = 1 / (1 - slope)
    while 1 + search.evaluations < abs(allowed):
        # The evaluation at the start and a search's first trial are outside its budget.
        start, budget = x.copy(), min(per_search, allowed - 2 - search.evaluations)
        found = search.run(direction, Point(np.float64(values[-1]), slope), step, budget)
        if found is None:
            x[...] = start
            break
        step, value, new = found
        values.append(value)
        with np.errstate(all="ignore"):
            direction *= float((dot(new, new) - dot(new, gradient)) / dot(gradient, gradient))
            direction -= new
            if dot(new, direction) > 0:
                direction = -new
            gradient, old_slope, slope = new.copy(), slope, dot(new, direction)
            step *= min(ratio, old_slope / (slope - 1e-320))
    return x, values, 1 + search.evaluations


class Point(NamedTuple):
    value: np.float64
    slope: np.float64


class LineSearch:
    """Moves `x` along a line to a point that meets the Wolfe-Powell conditions."""

    def __init__(self, call: Call, opfunc: Objective) -> None:
        self.call, self.opfunc, self.evaluations = call, opfunc, 0
        self.decrease, self.flatness = call.number("rho", 0.01), call.number("sig", 0.5)
        self.margin, self.reach = call.number("int", 0.1), call.number("ext", 3)

    def run(
        self, direction: Array, origin: Point, move: float, budget: float
    ) -> tuple[float, float, Array] | None:
        """Return the distance gone, with the value and gradient there, or None on failure."""
        distance, limit = 0.0, None
        anchor, back = origin, -move  # the best point short of here, and the way to it
        # As in Torch7, extrapolation overdraws a fractional budget. Here that has an end.
        overdrawn = -abs(budget) - 20
        while True:
            distance += move
            add_scaled(self.call.x, float(move), direction)
            value, gradient = self.call.evaluate(self.opfunc)
            self.evaluations += 1
            here = Point(np.float64(value), dot(gradient, direction))
            enough = origin.value + distance * self.decrease * origin.slope
            if not (here.value <= enough and here.slope <= -self.flatness * origin.slope):
                if budget <= 0:
                    return None
                limit, move = distance, self.retreat(here, anchor, back, here.value > origin.value)
                back -= move
            elif here.slope > self.flatness * origin.slope:
                return distance, value, gradient
            elif budget == 0 or budget < overdrawn:
                return None
            else:
                move = self.advance(here, anchor, back, distance, limit)
                anchor, back = here, -move
            budget -= 1

    @np.errstate(all="ignore")
    def retreat(self, here: Point, anchor: Point, back: float, rose: np.bool_) -> float:
        """Return the move to the least of a parabola, if `f` rose, or else of a cubic."""
        if rose:
            rise = anchor.slope * back
            move = back - 0.5 * rise * back / (rise + here.value - anchor.value)
        else:
            cubic, square, root = fit(here, anchor, back)
            move = np.divide(root - square, cubic)
        if not np.isfinite(move):
            return back / 2
        return max(min(float(move), self.margin * back), (1 - self.margin) * back)

    @np.errstate(all="ignore")
    def advance(
        self, here: Point, anchor: Point, back: float, distance: float, limit: float | None
    ) -> float:
        """Return the move on to the least of a cubic, short of a `limit` known to be too far."""
        _, square, root = fit(here, anchor, back)
        move = float(-here.slope * back * back / (square + root))
        room = distance * (self.reach - 1) if limit is None else limit - distance
        if not 0 <= move <= room:
            return room if limit is None else room / 2
        if move < -back * self.margin:
            return -back * self.margin
        return move if limit is None else max(move, room * (1 - self.margin))


def fit(here: Point, anchor: Point, back: float) -> tuple[float, float, float]:
    """Return two scaled coefficients of the cubic through both points, and its slope's radical."""
    cubic = 6 * (here.value - anchor.value) / back + 3 * (here.slope + anchor.slope)
    square = 3 * (anchor.value - here.value) - back * (anchor.slope + 2 * here.slope)
    return cubic, square, np.sqrt(square * square - cubic * here.slope * back * back)
