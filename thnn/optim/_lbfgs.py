"""Limited-memory BFGS."""

import numpy as np

from thnn._arrays import add_scaled
from thnn._typing import Array
from thnn.optim._call import Call, Objective, Table, dot, kind_of
from thnn.optim._nest import takes_nests


@takes_nests
def lbfgs(
    opfunc: Objective, x: Array, config: Table | None = None, state: Table | None = None
) -> tuple[Array, list[float], int]:
    """Minimise in place, and return `x`, the history of `f` and the count of evaluations.

    `config` has `maxIter` (20), `maxEval` (1.25 times that), `tolFun` (1e-5), `tolX` (1e-9),
    `nCorrection` (100), `learningRate` (1), `verbose`, and a `lineSearch` such as `lswolfe` with
    its `lineSearchOptions`. Without one the steps are fixed, and the last point is not evaluated.

    `state` lets the next call resume: it keeps the counts `nIter` and `funcEval`, the last
    direction `d`, length `t`, value `f_old` and gradient `g_old`, and the curvature in `old_dirs`,
    `old_stps` and `Hdiag`.
    """
    call = Call("lbfgs", x, config, state)
    config, state = call.config, call.state
    iterations, memory = call.count("maxIter", 20, least=0), call.count("nCorrection", 100)
    allowed, rate = call.number("maxEval", 1.25 * iterations), call.number("learningRate", 1)
    flat, tiny = call.number("tolFun", 1e-5), call.number("tolX", 1e-9)
    search = config.get("lineSearch")
    if search and not callable(search):
        raise TypeError(f"lbfgs: lineSearch is {kind_of(search)}, expected a function")
    if state.get("nIter"):
        state.update({name: call.like_x(name, state.get(name)) for name in ("g_old", "d")})
        for name in "old_dirs", "old_stps":
            state[name] = [call.like_x(name, vector) for vector in state[name]]

    value, gradient = call.evaluate(opfunc)
    values, evaluations = [value], 1
    state["funcEval"] = state.get("funcEval", 0) + 1
    state.setdefault("nIter", 0)

    for iteration in range(1, iterations + 1):
        if np.abs(gradient).sum(dtype=float) <= flat:
            reason = "the gradient is within tolFun"
            break
        if state["nIter"]:
            remember(state, state["d"] * state["t"], gradient - state["g_old"], memory)
        else:
            state.update(old_dirs=[], old_stps=[], Hdiag=1.0, t=0.0)
        direction = newton_direction(state, gradient)
        state.update(d=direction, g_old=gradient.copy(), f_old=value, nIter=state["nIter"] + 1)
        slope = dot(gradient, direction)
        if slope > -tiny:
            reason = "the slope is within tolX"
            break

        length = (
            rate / max(1, float(np.abs(gradient).sum(dtype=float))) if state["nIter"] == 1 else rate
        )
        spent = 0
        if search:
            value, gradient, x[...], length, spent = search(
                opfunc, x, length, direction, value, gradient, slope,
                config.get("lineSearchOptions"),
            )  # fmt: skip
        else:
            add_scaled(x, length, direction)
            if iteration < iterations:
                (value, gradient), spent = call.evaluate(opfunc), 1
        if search or spent:
            values.append(value)
        evaluations += spent
        state.update(t=float(length), funcEval=state["funcEval"] + spent)

        reasons = {
            "maxIter is reached": iteration == iterations,
            "maxEval is reached": evaluations >= allowed,
            "the step is within tolX": abs(length) * np.abs(direction).sum(dtype=float) <= tiny,
            "the change of f is within tolX": abs(value - state["f_old"]) < tiny,
        }
        if reason := next((text for text, holds in reasons.items() if holds), ""):
            break
    else:
        reason = "maxIter is reached"

    if config.get("verbose"):
        print(f"<optim.lbfgs> {reason}")
    return x, values, evaluations


def remember(state: Table, move: Array, change: Array, memory: int) -> None:
    """Record a move and the change of gradient that it caused, if they show positive curvature."""
    curvature = dot(move, change)
    if curvature > 1e-10:
        state["old_dirs"] = [*state["old_dirs"], move][-memory:]
        state["old_stps"] = [*state["old_stps"], change][-memory:]
        state["Hdiag"] = float(curvature / dot(change, change))


def newton_direction(state: Table, gradient: Array) -> Array:
    """Multiply `-gradient` by the estimate of the inverse Hessian, with the two-loop recursion."""
    direction, terms = -gradient, []
    for move, change in zip(state["old_dirs"][::-1], state["old_stps"][::-1], strict=True):
        curvature = dot(move, change)
        share = dot(move, direction) / curvature
        add_scaled(direction, -float(share), change)
        terms.append((move, change, curvature, share))
    direction *= state["Hdiag"]
    for move, change, curvature, share in reversed(terms):
        add_scaled(direction, float(share - dot(change, direction) / curvature), move)
    return direction
