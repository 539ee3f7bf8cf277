"""Every activation, forward and backward, on dense and strided arrays of two sizes."""

import dataclasses
from dataclasses import dataclass
from typing import Any

import numpy as np

from benchmarks.case import Call, Case, Convert, Shape, blank, normal, zeros

LOWER, UPPER = 1 / 8, 1 / 3  # RReLU is timed in evaluation: its draws cannot be compared


@dataclass(frozen=True)
class Layout:
    """A view of an array. Inputs and output gradients are such views, and results are dense."""

    name: str
    shape: Shape
    index: Any = ...


@dataclass(frozen=True)
class Operands:
    x: Any
    dy: Any
    y: Any
    dx: Any
    slopes: Any
    dslopes: Any


def thnn_arguments(o: Operands) -> dict[str, tuple[tuple[Any, ...], tuple[Any, ...]]]:
    """Return each module's forward settings and its backward arguments."""
    usual, by_output = (o.x, o.dy, o.dx), (o.dy, o.dx, o.y)
    return {
        "Abs": ((), usual),
        "ELU": ((1.0, 1.0, False), (*by_output, 1.0, 1.0)),
        "HardShrink": ((0.5,), (*usual, 0.5)),
        "HardTanh": ((-1.0, 1.0, False), (*usual, -1.0, 1.0, False)),
        "LeakyReLU": ((0.2, False), (*usual, 0.2, False)),
        "LogSigmoid": ((None,), (*usual, None)),
        "PReLU": ((o.slopes,), (*usual, o.slopes)),
        "RReLU": (
            (None, LOWER, UPPER, False, False, None),
            (*usual, None, LOWER, UPPER, False, False),
        ),
        "Sigmoid": ((), by_output),
        "SoftPlus": ((1.0, 20.0), (*usual, o.y, 1.0, 20.0)),
        "SoftShrink": ((0.5,), (*usual, 0.5)),
        "Sqrt": ((0.0,), (*usual, o.y)),
        "Square": ((), usual),
        "Tanh": ((), by_output),
        "Threshold": ((0.0, 0.0, False), (*usual, 0.0, 0.0, False)),
    }


def torch_calls(torch: Any, o: Operands) -> dict[str, tuple[Call, Call]]:
    """Return each module's forward and backward call, in as few passes as PyTorch can make."""
    x, y, dy, dx, nn = o.x, o.y, o.dy, o.dx, torch._C._nn
    zero, buffer = torch.zeros(()), torch.zeros_like(y)

    def backward(name: str, *args: Any) -> Call:
        return Call(getattr(torch.ops.aten, f"{name}_backward").grad_input, *args, grad_input=dx)

    def leaky(slope: float) -> tuple[Call, Call]:
        return Call(nn.leaky_relu, x, slope, out=y), backward("leaky_relu", dy, x, slope, False)

    def abs_backward(x: Any, dy: Any) -> Any:
        return torch.sgn(x, out=dx).mul_(dy)

    def prelu_backward(x: Any, dy: Any, slopes: Any) -> tuple[Any, Any]:
        dx, terms = torch.ops.aten._prelu_kernel_backward.default(dy, x, slopes)
        return dx, terms.sum((0, 2, 3))

    log_sigmoid = torch.ops.aten.log_sigmoid_forward.output
    return {
        "Abs": (Call(torch.abs, x, out=y), Call(abs_backward, x, dy)),
        "ELU": (Call(nn.elu, x, out=y), backward("elu", dy, 1.0, 1.0, 1.0, True, y)),
        "HardShrink": (Call(torch.hardshrink, x, 0.5, out=y), backward("hardshrink", dy, x, 0.5)),
        "HardTanh": (Call(torch.clamp, x, -1.0, 1.0, out=y), backward("hardtanh", dy, x, -1, 1)),
        "LeakyReLU": leaky(0.2),
        "LogSigmoid": (
            Call(log_sigmoid, x, output=y, buffer=buffer).into(y),
            backward("log_sigmoid", dy, x, buffer),
        ),
        "PReLU": (
            Call(torch.prelu, x, o.slopes),
            Call(prelu_backward, x, dy, o.slopes.view(-1, 1, 1)),
        ),
        "RReLU": leaky((LOWER + UPPER) / 2),
        "Sigmoid": (Call(torch.sigmoid, x, out=y), backward("sigmoid", dy, y)),
        "SoftPlus": (Call(nn.softplus, x, out=y), backward("softplus", dy, x, 1.0, 20.0)),
        "SoftShrink": (Call(nn.softshrink, x, 0.5, out=y), backward("softshrink", dy, x, 0.5)),
        "Sqrt": (Call(torch.sqrt, x, out=y), Call(torch.addcdiv, zero, dy, y, value=0.5, out=dx)),
        "Square": (Call(torch.mul, x, x, out=y), Call(torch.addcmul, zero, dy, x, value=2, out=dx)),
        "Tanh": (Call(torch.tanh, x, out=y), backward("tanh", dy, y)),
        "Threshold": (Call(torch.clamp_min, x, 0.0, out=y), backward("threshold", dy, x, 0.0)),
    }


@dataclass(frozen=True)
class Activation(Case):
    module: str
    layout: Layout

    @property
    def name(self) -> str:
        return f"{self.module} {self.layout.name}"

    def operands(self, tensor: Convert) -> Operands:
        whole, index = self.layout.shape, self.layout.index
        x = normal(whole, 0)
        if self.module == "Sqrt":
            x = np.abs(x) + 0.1
        shape = x[index].shape
        dense = blank(shape), blank(shape), normal(shape[1:2], 2), zeros(shape[1:2])
        return Operands(tensor(x)[index], tensor(normal(whole, 1))[index], *map(tensor, dense))

    def thnn(self, step: str, thnn: Any) -> Call:
        o = self.operands(np.asarray)
        settings, arguments = thnn_arguments(o)[self.module]
        forward = Call(getattr(thnn.backend, f"{self.module}_updateOutput"), o.x, o.y, *settings)
        if step == "forward":
            return forward.into(o.y)
        forward.run()
        backward = getattr(thnn.backend, f"{self.module}_updateGradInput")
        if self.module == "PReLU":
            # PyTorch has one kernel for both gradients, so both are timed.
            def both(x: Any, dy: Any, dx: Any, slopes: Any) -> None:
                backward(x, dy, dx, slopes)
                thnn.backend.PReLU_accGradParameters(x, dy, None, slopes, o.dslopes, 1.0)

            return Call(both, *arguments).into(o.dx, o.dslopes)
        unread = {"SoftPlus": [o.y], "Sqrt": [o.x]}.get(self.module, [])
        return Call(backward, *arguments).into(o.dx).not_reading(*unread)

    def torch(self, step: str, torch: Any, tensor: Convert) -> Call:
        forward, backward = torch_calls(torch, self.operands(tensor))[self.module]
        if step == "forward":
            return forward
        forward.run()
        return backward


LAYOUTS = [
    Layout("dense 200 kB", (1, 256, 14, 14)),
    Layout("dense 6 MB", (8, 64, 56, 56)),
    Layout("step-2 200 kB", (1, 64, 28, 56), np.s_[..., ::2]),
    Layout("cropped 3 MB", (4, 64, 57, 57), np.s_[..., 1:-1, 1:-1]),
]
# Past the last cache, cheap formulas all run at the speed of memory, so a few stand for the rest.
HUGE = Layout("dense 26 MB", (2, 64, 224, 224))
MODULES = list(thnn_arguments(Operands(*[None] * len(dataclasses.fields(Operands)))))
CASES: list[Case] = [
    *(Activation(module, layout) for layout in LAYOUTS for module in MODULES),
    *(Activation(module, HUGE) for module in ("Sigmoid", "Threshold")),
]
