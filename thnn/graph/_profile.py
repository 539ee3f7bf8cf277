"""Where the time of a plan goes."""

import math
from typing import NamedTuple

import numpy as np

from thnn._typing import Shape
from thnn.graph import _kernels as kernels
from thnn.graph._form import Step
from thnn.layers._inner import table
from thnn.ops._inner import attended

# The taps of a piece on each axis, and the methods, as src_c/kernels/convolution numbers them.
PIECES = [*((r, r) for r in range(2, 6)), *((1, r) for r in range(2, 6))]
PIECES += [(r, 1) for r in range(2, 6)]
METHODS = ["patches", "stencils", "product", "scatter", "tiles"]
METHODS += [f"Winograd F({(7 - h) % 6 or 1}x{(7 - w) % 6 or 1}, {h}x{w})" for h, w in PIECES]


class Timing(NamedTuple):
    """One step. Its `flops` are the operations of its products, counted as for a direct sum."""

    name: str
    op: str
    shape: Shape
    method: str
    seconds: float
    flops: int

    @property
    def flops_per_second(self) -> float:
        return self.flops / self.seconds if self.seconds else 0.0


class Profile(list[Timing]):
    """The steps in their order. It prints as a table."""

    def __str__(self) -> str:
        seconds, flops = sum(t.seconds for t in self), sum(t.flops for t in self)
        rows = [
            (
                *(t.op, "x".join(map(str, t.shape)), t.method, f"{t.seconds * 1e3:9.3f}"),
                f"{t.seconds / (seconds or 1):6.1%}",
                f"{t.flops_per_second / 1e9:7.1f}" if t.flops else "",
                t.name,
            )
            for t in (*self, Timing("", "total", (), "", seconds, flops))
        ]
        return table(("op", "result", "method", f"{'ms':>9}", " share", "GFLOP/s", "name"), rows)


def timing_of(step: Step, calls: list[list[float]]) -> Timing:
    """Each call is its seconds and its method, which is NaN in Python."""
    number = calls[0][1]
    method = "Python" if math.isnan(number) else "C"
    if step.op is kernels.layer and 0 <= number < len(METHODS):
        method = METHODS[int(number)]
    op, flops = work_of(step)
    return Timing(step.name, op, step.outputs[0].shape, method, sum(c[0] for c in calls), flops)


def work_of(step: Step) -> tuple[str, int]:
    """Return what to call a step, and its operations."""
    result = step.outputs[0].shape
    if step.op is kernels.steps_in_time:
        return "recurrence", 2 * math.prod(next(step.reads()).shape) * result[-1]
    if step.op is kernels.inverted_residual:
        stages = filter(None, step.attributes["stages"])
        products = (s["weight"].size * math.prod(s["shape"]) // s["shape"][1] for s in stages)
        return "inverted residual", 2 * sum(products)
    if step.op is attended:
        keys, depth = np.shape(step.inputs[1])[-2:]  # type: ignore[arg-type]
        return "attention", 2 * math.prod(result[:-1]) * keys * (depth + result[-1])
    if step.op is not kernels.layer:
        return step.op.__name__, 0
    settings, weight = step.settings, step.settings["weight"]
    pixels = next(step.reads()).shape if settings["transposed"] else result
    flops = 2 * weight.size * math.prod(pixels) // pixels[settings["axis"]]
    if settings["axis"] != 1:
        return "linear", flops
    kind = "transposed" if settings["transposed"] else "convolution"
    return f"{kind} {'x'.join(map(str, weight.shape[2:]))}", flops
