"""Beck and Teboulle's iterative shrinkage, with backtracking."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from thnn._typing import Array
from thnn.optim._call import Call, Table, dot


def FistaLS(
    f: Callable[..., Any],
    g: Callable[[Array], float],
    pl: Callable[[Array, float], object],
    xinit: Array,
    params: Table | None = None,
) -> tuple[Array, list[Table]]:
    """Minimise `f + g` starting from zero, and return the solution and a record of each iteration.

    Args:
        f: the smooth part. `f(x)` returns its value, and `f(x, "dx")` its value and gradient.
        g: returns the value of the other part
        pl: `pl(x, L)` applies the proximal map of `g / L` to `x`, in place
        xinit: receives the solution. As in Torch7, its values are not used.
        params: the inverse step size `L` (0.1), which is written back; its growth `Lstep` (1.5);
            `maxiter` (50); `maxline` (20); `errthres` (1e-4); `doFistaUpdate` (False, which gives
            ISTA); and `verbose`, which prints, and adds `xk` and `y` to each record
    """
    call = Call("FistaLS", xinit, params)
    call.like_x("xinit", xinit, written=True)
    lipschitz, growth = call.number("L", 0.1), call.number("Lstep", 1.5)
    iterations, retries = call.count("maxiter", 50), call.count("maxline", 20, least=0)
    tolerance = call.number("errthres", 1e-4)
    if not lipschitz > 0:
        raise ValueError(f"FistaLS: L is {lipschitz}, expected a positive number")

    def smooth(x: Array) -> float:
        result = f(x)
        return float(result[0] if isinstance(result, tuple | list) else result)

    previous, ahead, pace = np.zeros_like(xinit), np.zeros_like(xinit), 1.0
    history: list[Table] = []
    for _ in range(iterations):
        value, gradient = f(ahead, "dx")[:2]
        gradient = call.like_x("the gradient", gradient).copy()
        for tries in range(retries + 1):
            point = ahead - gradient / lipschitz
            pl(point, lipschitz)
            move = point - ahead
            bound = float(value + dot(gradient, move) + lipschitz / 2 * dot(move, move))
            if smooth(point) <= bound:
                break
            if tries < retries:
                lipschitz *= growth
        else:
            point = previous

        ahead = point
        if call.config.get("doFistaUpdate"):
            old_pace, pace = pace, (1 + math.sqrt(1 + 4 * pace**2)) / 2
            ahead, previous = point + (old_pace - 1) / pace * (point - previous), point

        record: Table = {"nline": tries + 1, "L": lipschitz, "Q": bound}
        record.update(Fply=smooth(ahead), Gply=g(ahead))
        record["F"] = record["Fply"] + record["Gply"]
        if call.config.get("verbose"):
            print(f"<optim.FistaLS> iteration {len(history)}, L {lipschitz:g}, F {record['F']:g}")
            record.update(xk=point.copy(), y=ahead.copy())
        history.append(record)
        if len(history) > 1 and abs(record["F"] - history[-2]["F"]) <= tolerance:
            break

    call.config["L"], xinit[...] = lipschitz, ahead
    return xinit, history
