"""A line search for the strong Wolfe conditions."""

from typing import NamedTuple

import numpy as np

from thnn._arrays import add_scaled
from thnn._typing import Array
from thnn.optim._call import Call, Objective, Table, dot


class Trial(NamedTuple):
    length: float
    value: float
    slope: np.float64
    gradient: Array


def lswolfe(
    opfunc: Objective,
    x: Array,
    t: float,
    d: Array,
    f: float,
    g: Array,
    gtd: float,
    options: Table | None = None,
) -> tuple[float, Array, Array, float, int]:
    """Move `x` along `d` in place; return `f`, the gradient, `x`, the length and the evaluations.

    Args:
        opfunc: returns `f(x)` and its gradient
        x: the starting point
        t: the first length to try
        d: a direction of descent
        f: the value at `x`
        g: the gradient at `x`
        gtd: the inner product of `g` and `d`
        options: `c1` (1e-4) for sufficient decrease, `c2` (0.9) for curvature, `tolX` (1e-9),
            `maxIter` (20) and `verbose`
    """
    call = Call("lswolfe", x, options)
    decrease, flatness = call.number("c1", 1e-4), call.number("c2", 0.9)
    tiny, retries = call.number("tolX", 1e-9), call.count("maxIter", 20, least=0)
    call.like_x("d", d)
    # Gradients are copied because `opfunc` usually returns the same array each time.
    start, origin = x.copy(), Trial(0, f, np.float64(gtd), call.like_x("g", g).copy())

    def go(length: float) -> None:
        x[...] = start
        add_scaled(x, float(length), d)

    def attempt(length: float) -> Trial:
        go(length)
        value, gradient = call.evaluate(opfunc)
        return Trial(float(length), value, dot(gradient, d), gradient.copy())

    def too_high(trial: Trial) -> bool:
        return not trial.value <= f + decrease * trial.length * gtd

    def flat(trial: Trial) -> bool:
        return bool(abs(trial.slope) <= -flatness * gtd)

    # Stride out until a point will do, or two points enclose one that will.
    previous, trial, tries = origin, attempt(t), 0
    bracket: list[Trial] = []
    while not bracket and tries < retries:
        if too_high(trial) or (tries > 1 and trial.value >= previous.value):
            bracket = [previous, trial]
        elif flat(trial):
            bracket = [trial]
        elif trial.slope >= 0:
            bracket = [previous, trial]
        else:
            previous, trial, tries = trial, attempt(extrapolate(previous, trial)), tries + 1
    bracket = bracket or [origin, trial]

    stalled = False
    while len(bracket) == 2 and tries < retries:
        low, high = sorted(bracket, key=lambda end: end.value)
        left, right = sorted(bracket, key=lambda end: end.length)
        length, margin = interpolate(left, right), 0.1 * (right.length - left.length)
        clearance = min(right.length - length, length - left.length)
        # A trial that hugs an end barely narrows the bracket, so two in a row are not allowed.
        if clearance < margin and (stalled or clearance <= 0):
            nearer_right = right.length - length < length - left.length
            length, stalled = right.length - margin if nearer_right else left.length + margin, False
        else:
            stalled = clearance < margin
        trial, tries = attempt(length), tries + 1
        if too_high(trial) or trial.value >= low.value:
            bracket = [low, trial]
        elif flat(trial):
            bracket = [trial]
        else:
            bracket = [trial, low if trial.slope * (high.length - low.length) >= 0 else high]
        if abs((bracket[0].length - bracket[-1].length) * trial.slope) < tiny:
            break

    if tries == retries and call.config.get("verbose"):
        print("<optim.lswolfe> maxIter is reached")
    best = min(bracket, key=lambda end: end.value)
    go(best.length)
    return best.value, best.gradient, x, best.length, tries + 1


@np.errstate(all="ignore")
def interpolate(left: Trial, right: Trial) -> float:
    """Return where the cubic through two trials is least between them, or else their middle."""
    width = np.float64(right.length - left.length)
    bend = left.slope + right.slope - 3 * (right.value - left.value) / width
    root = np.sqrt(bend**2 - left.slope * right.slope)
    retreat = width * (right.slope + root - bend) / (right.slope - left.slope + 2 * root)
    if np.isnan(retreat):
        return (left.length + right.length) / 2
    return float(np.clip(right.length - retreat, left.length, right.length))


def extrapolate(near: Trial, far: Trial) -> float:
    """Return where the cubic through two trials is least, from just past `far` to ten times it."""
    width = far.length - near.length
    least, most = far.length + 0.01 * width, 10 * far.length
    if not width or not np.isfinite([near.slope, far.slope, far.value]).all():
        return (least + most) / 2
    # The cubic's variable is 0 at `near` and 1 at `far`.
    rise, first, last = far.value - near.value, near.slope * width, far.slope * width
    cubic = np.array([first + last - 2 * rise, 3 * rise - 2 * first - last, first, 0])
    turns = [near.length + width * z.real for z in np.roots(np.polyder(cubic)) if not z.imag]
    lengths = np.array([least, most, *(turn for turn in turns if least <= turn <= most)])
    return float(lengths[np.polyval(cubic, (lengths - near.length) / width).argmin()])
