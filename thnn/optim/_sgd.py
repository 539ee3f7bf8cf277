"""Stochastic gradient descent."""

from collections.abc import Callable
from typing import Any

import numpy as np

from thnn._arrays import blocks, zeros
from thnn._typing import Array


def sgd(
    opfunc: Callable[[Array], tuple[float, Array]],
    x: Array,
    config: dict[str, Any] | None = None,
    state: dict[str, Any] | None = None,
) -> tuple[Array, list[float]]:
    """Take one step of gradient descent in place, and return `x` and `[f(x)]` from before it.

    Args:
        opfunc: returns `f(x)` and its gradient. As in Torch7, weight decay and Nesterov's
            look-ahead are added to that gradient in place.
        x: the parameters
        config: any of `learningRate` (1e-3), `learningRateDecay` (0), `weightDecay` (0),
            `momentum` (0), `dampening` (the momentum), `nesterov` (False), and the arrays
            `learningRates` and `weightDecays`, which have an entry for each parameter
        state: keeps `evalCounter` and the momentum `dfdx` between calls; `config` if None
    """
    config = {} if config is None else config
    state = config if state is None else state
    steps = state.get("evalCounter") or 0
    rate = number(config, "learningRate", 1e-3) / (1 + steps * number(config, "learningRateDecay"))
    decay, momentum = number(config, "weightDecay"), number(config, "momentum")
    dampening, nesterov = number(config, "dampening", momentum), config.get("nesterov")
    if nesterov and not (momentum > 0 and dampening == 0):
        raise ValueError(
            f"sgd: momentum is {momentum} and dampening is {dampening}, "
            "but nesterov needs a positive momentum and a dampening of 0"
        )
    if not isinstance(x, np.ndarray) or x.dtype not in (np.float32, np.float64):
        raise TypeError(f"sgd: x is {kind_of(x)}, expected a float32 or float64 array")

    value, gradient = opfunc(x)

    starting = state.get("dfdx") is None
    updated, read = {"x": x}, dict[str, Array]()
    if momentum:
        updated["dfdx"] = zeros(x.shape, x.dtype) if starting else state["dfdx"]
    for name in ("learningRates",) if decay else ("learningRates", "weightDecays"):
        if config.get(name) is not None:
            read[name] = config[name]
    decays = decay or "weightDecays" in read
    (updated if decays or nesterov else read)["the gradient"] = gradient
    operands = updated | read
    for name, array in operands.items():
        check_operand(name, array, x, name in updated)

    for *pieces, scratch in blocks([*updated.values()], [*read.values()]):
        piece = dict(zip(operands, pieces, strict=True))
        weights, step = piece["x"], piece["the gradient"]
        if decays:
            step += np.multiply(weights, piece.get("weightDecays", decay), out=scratch)
        if momentum:
            velocity = piece["dfdx"]
            velocity *= momentum
            damped = dampening and not starting
            velocity += np.multiply(step, 1 - dampening, out=scratch) if damped else step
            if nesterov:
                step += np.multiply(velocity, momentum, out=scratch)
            else:
                step = velocity
        if "learningRates" in piece:
            step = np.multiply(step, piece["learningRates"], out=scratch)
        weights -= np.multiply(step, rate, out=scratch)

    if momentum:
        state["dfdx"] = updated["dfdx"]
    state["evalCounter"] = steps + 1
    return x, [value]


def number(config: dict[str, Any], name: str, default: float = 0) -> float:
    value = config.get(name)
    try:
        return default if value is None else float(value)
    except (TypeError, ValueError):
        raise TypeError(f"sgd: {name} is {kind_of(value)}, expected a number") from None


def kind_of(value: object) -> str:
    return f"an array of {value.dtype}" if isinstance(value, np.ndarray) else type(value).__name__


def check_operand(name: str, array: object, x: Array, written: bool) -> None:
    if not isinstance(array, np.ndarray) or array.dtype != x.dtype:
        raise TypeError(f"sgd: {name} is {kind_of(array)}, expected {kind_of(x)} like x")
    if array.shape != x.shape:
        raise ValueError(f"sgd: {name} has shape {array.shape}, expected {x.shape} like x")
    if written and not array.flags.writeable:
        raise ValueError(f"sgd: {name} is read-only")
