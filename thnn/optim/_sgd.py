"""Stochastic gradient descent: plain, with Nesterov's momentum, and averaged."""

from typing import Any

import numpy as np

from thnn._arrays import add_scaled, blocks
from thnn._typing import Array
from thnn.optim._call import Call, Objective, Table
from thnn.optim._nest import takes_nests


@takes_nests
def sgd(
    opfunc: Objective, x: Array, config: Table | None = None, state: Table | None = None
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
    call = Call("sgd", x, config, state)
    steps = call.state.get("evalCounter") or 0
    rate = call.annealed_rate(steps)
    decay, momentum = call.number("weightDecay", 0), call.number("momentum", 0)
    dampening, nesterov = call.number("dampening", momentum), bool(call.config.get("nesterov"))
    if nesterov and not (momentum > 0 and dampening == 0):
        raise ValueError(
            f"sgd: momentum is {momentum} and dampening is {dampening}, "
            "but nesterov needs a positive momentum and a dampening of 0"
        )
    read = per_parameter(call, "learningRates")
    if not decay:
        read |= per_parameter(call, "weightDecays")
    decays = bool(decay) or "weightDecays" in read

    value, gradient = call.evaluate(opfunc, written=decays or nesterov)

    damped = dampening and call.state.get("dfdx") is not None
    updated = {"x": x}
    if momentum:
        (updated["dfdx"],) = call.buffers(dfdx=0)
    (updated if decays or nesterov else read)["gradient"] = gradient
    names = [*updated, *read]
    for *pieces, scratch in blocks([*updated.values()], [*read.values()]):
        piece = dict(zip(names, pieces, strict=True))
        weights, step = piece["x"], piece["gradient"]
        if decays:
            step += np.multiply(weights, piece.get("weightDecays", decay), out=scratch)
        if momentum:
            velocity = piece["dfdx"]
            velocity *= momentum
            velocity += np.multiply(step, 1 - dampening, out=scratch) if damped else step
            if nesterov:
                step += np.multiply(velocity, momentum, out=scratch)
            else:
                step = velocity
        if "learningRates" in piece:
            step = np.multiply(step, piece["learningRates"], out=scratch)
        weights -= np.multiply(step, rate, out=scratch)

    call.state["evalCounter"] = steps + 1
    return x, [value]


@takes_nests
def nag(
    opfunc: Objective, x: Array, config: Table | None = None, state: Table | None = None
) -> tuple[Array, list[float]]:
    """Move `x` along its momentum, step against the gradient there, and return `x, [f]`.

    `config` has `learningRate` (1e-3), `learningRateDecay` (0), `weightDecay` (0), `momentum`
    (0.9) and the array `learningRates`. `state` keeps `evalCounter` and the velocity `dfdx`.
    """
    call = Call("nag", x, config, state)
    steps = call.state.get("evalCounter") or 0
    rate = call.annealed_rate(steps)
    decay, momentum = call.number("weightDecay", 0), call.number("momentum", 0.9)
    if not momentum > 0:
        raise ValueError(f"nag: momentum is {momentum}, expected a positive number")
    rates = per_parameter(call, "learningRates").values()

    ahead = call.state.get("dfdx")
    if ahead is not None:
        add_scaled(call.like_x("x", x, written=True), momentum, *call.buffers(dfdx=0))
    try:
        value, gradient = call.evaluate(opfunc, written=bool(decay))
    except BaseException:
        if ahead is not None:
            add_scaled(x, -momentum, call.state["dfdx"])
        raise

    updated = [x, *call.buffers(dfdx=0)]
    if decay:
        add_scaled(gradient, decay, x)
    for weights, velocity, slope, *scales, step in blocks(updated, [gradient, *rates]):
        np.multiply(slope, rate, out=step)
        if scales:
            step *= scales[0]
        velocity *= momentum
        velocity -= step
        weights -= step

    call.state["evalCounter"] = steps + 1
    return x, [value]


@takes_nests
def asgd(
    opfunc: Objective, x: Array, config: Table | None = None, state: Table | None = None
) -> tuple[Array, list[float], Any]:
    """Take one step of averaged SGD in place, and return `x`, `[f(x)]` and the average of `x`.

    `config` has the first rate `eta0` (1e-4), the decay `lambda` (1e-4), the power `alpha` (0.75)
    by which the rate falls, and the step `t0` (1e6) at which averaging starts; it gains the
    defaults that it lacks. `state` keeps `t`, `eta_t`, `mu_t` and the average `ax`.
    """
    call = Call("asgd", x, config, state)
    defaults = {"eta0": 1e-4, "lambda": 1e-4, "alpha": 0.75, "t0": 1e6}
    options = {name: call.number(name, default) for name, default in defaults.items()}
    first_rate, decay, power, start = options.values()
    steps = (call.state.get("t") or 0) + 1
    rate, share = call.state.get("eta_t", first_rate), call.state.get("mu_t", 1)

    value, gradient = call.evaluate(opfunc)

    for weights, average, slope, scratch in call.sweep(gradient, 0, *call.buffers(ax=0)):
        np.multiply(slope, rate, out=scratch)
        weights *= 1 - decay * rate
        weights -= scratch
        if share == 1:
            average[...] = weights
        else:
            np.subtract(weights, average, out=scratch)
            average += np.multiply(scratch, share, out=scratch)

    call.config.update(options)
    call.state.update(
        t=steps,
        eta_t=first_rate / (1 + decay * first_rate * steps) ** power,
        mu_t=1 / max(1, steps - start),
    )
    return x, [value], call.state["ax"]


def per_parameter(call: Call, name: str) -> dict[str, Array]:
    """Return `{name: array}` if the config has that array, and otherwise nothing."""
    array = call.config.get(name)
    return {} if array is None else {name: call.like_x(name, array)}
