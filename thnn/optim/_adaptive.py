"""Methods that give each parameter a step size of its own.

All work in place, a block at a time. All but `adamw` add weight decay to the gradient that `opfunc`
returned.
"""

import math

import numpy as np

from thnn._typing import Array
from thnn.optim._call import Call, Objective, Table
from thnn.optim._nest import takes_nests


@takes_nests
def adam(
    opfunc: Objective, x: Array, config: Table | None = None, state: Table | None = None
) -> tuple[Array, list[float]]:
    """Take one step of Adam in place, and return `x` and `[f(x)]` from before it.

    `config` has `learningRate` (1e-3), `learningRateDecay` (0), `beta1` (0.9), `beta2` (0.999),
    `epsilon` (1e-8) and `weightDecay` (0). `state` keeps the count `t` and the moments `m`, `v`.
    """
    return adam_step(Call("adam", x, config, state), opfunc, decoupled=False)


@takes_nests
def adamw(
    opfunc: Objective, x: Array, config: Table | None = None, state: Table | None = None
) -> tuple[Array, list[float]]:
    """Take one step of AdamW in place, and return `x` and `[f(x)]` from before it.

    The options and the state are those of `adam`, but `weightDecay` (0.01) shrinks `x` by that
    share of the learning rate, and stays out of the gradient. The steps are those of PyTorch.
    """
    return adam_step(Call("adamw", x, config, state), opfunc, decoupled=True)


def adam_step(call: Call, opfunc: Objective, decoupled: bool) -> tuple[Array, list[float]]:
    beta1, beta2 = forgetting(call, "beta1", 0.9), forgetting(call, "beta2", 0.999)
    epsilon = call.number("epsilon", 1e-8)
    decay = call.number("weightDecay", 0.01 if decoupled else 0)
    steps = (call.state.get("t") or 0) + 1
    rate, correction, kept = call.annealed_rate(steps - 1), math.sqrt(1 - beta2**steps), 1.0
    if decoupled:
        kept, decay = 1 - rate * decay, 0
        epsilon *= correction  # AdamW adds it after the root's bias is corrected, Torch7 before
    rate = rate * correction / (1 - beta1**steps)

    value, gradient = call.evaluate(opfunc, written=bool(decay))

    moments = call.buffers(m=0, v=0)
    for weights, mean, square, slope, scratch in call.sweep(gradient, decay, *moments):
        blend(mean, beta1, slope, scratch)
        blend(square, beta2, np.square(slope, out=scratch), scratch)
        if kept != 1:
            weights *= kept
        descend(weights, rate, mean, root_plus(square, epsilon, scratch), scratch)
    call.state["t"] = steps
    return call.x, [value]


@takes_nests
def adamax(
    opfunc: Objective, x: Array, config: Table | None = None, state: Table | None = None
) -> tuple[Array, list[float]]:
    """Take one step of AdaMax in place, and return `x` and `[f(x)]` from before it.

    `config` has `learningRate` (2e-3), `beta1` (0.9), `beta2` (0.999), `epsilon` (1e-38) and
    `weightDecay` (0). `state` keeps the count `t`, the mean `m` and the fading maximum `u`.
    """
    call = Call("adamax", x, config, state)
    beta1, beta2 = forgetting(call, "beta1", 0.9), call.number("beta2", 0.999)
    epsilon, decay = call.number("epsilon", 1e-38), call.number("weightDecay", 0)
    steps = (call.state.get("t") or 0) + 1
    rate = call.number("learningRate", 2e-3) / (1 - beta1**steps)

    value, gradient = call.evaluate(opfunc, written=bool(decay))

    moments = call.buffers(m=0, u=0)
    for weights, mean, peak, slope, scratch in call.sweep(gradient, decay, *moments):
        blend(mean, beta1, slope, scratch)
        peak *= beta2
        np.abs(slope, out=scratch)
        scratch += epsilon
        np.maximum(peak, scratch, out=peak)
        descend(weights, rate, mean, peak, scratch)
    call.state["t"] = steps
    return x, [value]


@takes_nests
def adagrad(
    opfunc: Objective, x: Array, config: Table | None = None, state: Table | None = None
) -> tuple[Array, list[float]]:
    """Take one step of AdaGrad in place, and return `x` and `[f(x)]` from before it.

    `config` has `learningRate` (1e-3), `learningRateDecay` (0) and `weightDecay` (0). `state`
    keeps `evalCounter` and the sum of squared gradients, `paramVariance`.
    """
    call = Call("adagrad", x, config, state)
    steps = call.state.get("evalCounter") or 0
    rate, decay = call.annealed_rate(steps), call.number("weightDecay", 0)

    value, gradient = call.evaluate(opfunc, written=bool(decay))

    (squares,) = call.buffers(paramVariance=0)
    call.leave_for_lua("paramStd")
    for weights, square, slope, scratch in call.sweep(gradient, decay, squares):
        square += np.square(slope, out=scratch)
        descend(weights, rate, slope, root_plus(square, 1e-10, scratch), scratch)
    call.state["evalCounter"] = steps + 1
    return x, [value]


@takes_nests
def adadelta(
    opfunc: Objective, x: Array, config: Table | None = None, state: Table | None = None
) -> tuple[Array, list[float]]:
    """Take one step of AdaDelta in place, and return `x` and `[f(x)]` from before it.

    `config` has `rho` (0.9), `eps` (1e-6) and `weightDecay` (0). `state` keeps `evalCounter` and
    the mean squares of the gradients and of the steps, `paramVariance` and `accDelta`.
    """
    call = Call("adadelta", x, config, state)
    rho, eps = call.number("rho", 0.9), call.number("eps", 1e-6)
    decay = call.number("weightDecay", 0)

    value, gradient = call.evaluate(opfunc, written=bool(decay))

    squares = call.buffers(paramVariance=0, accDelta=0)
    call.leave_for_lua("paramStd", "delta")
    for weights, square, step_square, slope, scratch in call.sweep(gradient, decay, *squares):
        blend(square, rho, np.square(slope, out=scratch), scratch)
        step = np.sqrt((step_square + eps) / (square + eps)) * slope
        weights -= step
        blend(step_square, rho, np.square(step, out=scratch), scratch)
    call.state["evalCounter"] = (call.state.get("evalCounter") or 0) + 1
    return x, [value]


@takes_nests
def rmsprop(
    opfunc: Objective, x: Array, config: Table | None = None, state: Table | None = None
) -> tuple[Array, list[float]]:
    """Take one step of RMSprop in place, and return `x` and `[f(x)]` from before it.

    `config` has `learningRate` (1e-2), `alpha` (0.99), `epsilon` (1e-8), `weightDecay` (0) and
    `initialMean` (0), which is where the mean squared gradient, `m` in `state`, starts.
    """
    call = Call("rmsprop", x, config, state)
    rate, alpha = call.number("learningRate", 1e-2), call.number("alpha", 0.99)
    epsilon, decay = call.number("epsilon", 1e-8), call.number("weightDecay", 0)
    initial = call.number("initialMean", 0)

    value, gradient = call.evaluate(opfunc, written=bool(decay))

    (squares,) = call.buffers(m=initial)
    call.leave_for_lua("tmp")
    for weights, square, slope, scratch in call.sweep(gradient, decay, squares):
        blend(square, alpha, np.square(slope, out=scratch), scratch)
        descend(weights, rate, slope, root_plus(square, epsilon, scratch), scratch)
    return x, [value]


@takes_nests
def rprop(
    opfunc: Objective, x: Array, config: Table | None = None, state: Table | None = None
) -> tuple[Array, list[float]]:
    """Take `niter` steps of Rprop in place, and return `x` and `f(x)` from before each.

    `config` has `stepsize` (0.1), `etaplus` (1.2), `etaminus` (0.5), `stepsizemax` (50),
    `stepsizemin` (1e-6) and `niter` (1). `state` keeps the last gradient `delta` and the array
    `stepsize`, which takes the option's place if the state lives in `config`.
    """
    call = Call("rprop", x, config, state)
    grow, shrink = call.number("etaplus", 1.2), call.number("etaminus", 0.5)
    least, most = call.number("stepsizemin", 1e-6), call.number("stepsizemax", 50)
    values = []
    for _ in range(call.count("niter", 1, least=0)):
        value, gradient = call.evaluate(opfunc)
        values.append(value)
        if call.state.get("delta") is None:
            call.state["stepsize"] = np.full_like(x, call.number("stepsize", 0.1))
        memory = call.buffers(stepsize=0.1, delta=0)
        call.leave_for_lua("sign")
        call.leave_for_lua("psign", "nsign", "zsign", "dminmax", dtype=np.uint8)
        for weights, size, previous, slope, scratch in call.sweep(gradient, 0, *memory):
            agreement = np.multiply(slope, previous, out=scratch)
            np.multiply(size, grow, out=size, where=agreement > 0)
            np.multiply(size, shrink, out=size, where=agreement < 0)
            size.clip(least, most, out=size)
            # A parameter that overshot rests for a step.
            previous[...] = np.where(agreement < 0, 0, slope)
            weights -= np.sign(previous) * size
    return x, values


def forgetting(call: Call, name: str, default: float) -> float:
    """Return the factor of a running mean whose bias is corrected, which 1 would make 0 / 0."""
    factor = call.number(name, default)
    if not 0 <= factor < 1:
        raise ValueError(f"{call.method}: {name} is {factor}, expected at least 0 and below 1")
    return factor


def blend(mean: Array, keep: float, sample: Array, scratch: Array) -> None:
    """Do `mean = keep * mean + (1 - keep) * sample`."""
    mean *= keep
    mean += np.multiply(sample, 1 - keep, out=scratch)


def root_plus(square: Array, epsilon: float, out: Array) -> Array:
    np.sqrt(square, out=out)
    out += epsilon
    return out


def descend(weights: Array, rate: float, slope: Array, scale: Array, scratch: Array) -> None:
    """Do `weights -= rate * slope / scale`."""
    np.divide(slope, scale, out=scratch)
    weights -= np.multiply(scratch, rate, out=scratch)
