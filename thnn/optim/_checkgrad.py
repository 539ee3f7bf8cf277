"""A numerical check of a gradient."""

import numpy as np

from thnn._typing import Array
from thnn.optim._call import Call, Objective


def checkgrad(opfunc: Objective, x: Array, eps: float | None = None) -> tuple[float, Array, Array]:
    """Compare the gradient with central differences of step `eps` (1e-7), leaving `x` as it was.

    Returns `|gradient - estimate| / |gradient + estimate|`, the gradient and the estimate.
    """
    eps = 1e-7 if eps is None else eps
    gradient = Call("checkgrad", x, None).evaluate(opfunc)[1].copy()
    estimate = np.empty_like(gradient)
    for index in np.ndindex(x.shape):
        centre = x[index]
        try:
            x[index] = centre + eps
            above = float(opfunc(x)[0])
            x[index] = centre - eps
            estimate[index] = (above - float(opfunc(x)[0])) / (2 * eps)
        finally:
            x[index] = centre
    error = np.linalg.norm((gradient - estimate).astype(float))
    return (
        float(error and error / np.linalg.norm((gradient + estimate).astype(float))),
        gradient,
        estimate,
    )
