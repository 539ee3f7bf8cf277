"""Softmax along rows and channels, and the common losses, averaged."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from benchmarks.case import (
    CHANNELS_LAST,
    THNN,
    TORCH,
    Call,
    Case,
    Convert,
    Shape,
    blank,
    labels,
    normal,
    spell,
)

MEAN, NO_IGNORED_CLASS = 1, -100  # ATen's codes


@dataclass(frozen=True)
class SoftMax(Case):
    """Softmax or its logarithm, along axis 1."""

    module: str
    shape: Shape

    @property
    def name(self) -> str:
        return f"{self.module} {spell(self.shape)}"

    @property
    def contenders(self) -> tuple[str, ...]:
        return (THNN, TORCH, CHANNELS_LAST) if len(self.shape) == 4 else (THNN, TORCH)

    def thnn(self, step: str, thnn: Any) -> Call:
        x, y = normal(self.shape, 0), blank(self.shape)
        forward = Call(getattr(thnn.backend, f"{self.module}_updateOutput"), x, y, 1).into(y)
        if step == "forward":
            return forward
        forward.run()
        dy, dx = normal(self.shape, 1), blank(self.shape)
        backward = getattr(thnn.backend, f"{self.module}_updateGradInput")
        return Call(backward, None, dy, dx, y, 1).into(dx)

    def torch(self, step: str, torch: Any, tensor: Convert) -> Call:
        name = {"SoftMax": "_softmax", "LogSoftMax": "_log_softmax"}[self.module]
        # Softmax writes NCHW whatever it reads.
        x, y = tensor(normal(self.shape, 0)), torch.zeros(self.shape)
        forward = Call(getattr(torch, name), x, 1, False, out=y)
        if step == "forward":
            return forward
        forward.run()
        backward, dy = getattr(torch, f"{name}_backward_data"), tensor(normal(self.shape, 1))
        keyword = "grad_input" if self.module == "SoftMax" else "out"
        return Call(backward, dy, y, 1, torch.float32, **{keyword: torch.zeros(self.shape)})


@dataclass(frozen=True)
class Elementwise(Case):
    """MSE or BCE."""

    module: str
    shape: Shape

    @property
    def name(self) -> str:
        return f"{self.module} {spell(self.shape)}"

    def operands(self) -> tuple[np.ndarray, np.ndarray]:
        x, target = normal(self.shape, 0), normal(self.shape, 1)
        if self.module == "BCE":
            return 1 / (1 + np.exp(-x)), (target > 0).astype(x.dtype)
        return x, target

    def thnn(self, step: str, thnn: Any) -> Call:
        x, target = self.operands()
        settings = (True, None, True) if self.module == "BCE" else (True, True)
        if step == "forward":
            routine, loss = (
                getattr(thnn.backend, f"{self.module}Criterion_updateOutput"),
                blank((1,)),
            )
            return Call(routine, x, target, loss, *settings).into(loss)
        routine, dx = (
            getattr(thnn.backend, f"{self.module}Criterion_updateGradInput"),
            blank(x.shape),
        )
        return Call(routine, x, target, np.ones(1, x.dtype), dx, *settings).into(dx)

    def torch(self, step: str, torch: Any, tensor: Convert) -> Call:
        x, target = map(tensor, self.operands())
        name = {"MSE": "mse_loss", "BCE": "binary_cross_entropy"}[self.module]
        settings = (None, MEAN) if self.module == "BCE" else (MEAN,)
        if step == "forward":  # out= would only be resized to the input's shape and back
            return Call(getattr(torch._C._nn, name), x, target, *settings)
        backward, dx = (
            getattr(torch.ops.aten, f"{name}_backward").grad_input,
            tensor(blank(x.shape)),
        )
        return Call(backward, torch.ones(()), x, target, *settings, grad_input=dx)


@dataclass(frozen=True)
class NLL(Case):
    """The negative log-likelihood of rows, or of pixels."""

    shape: Shape

    @property
    def name(self) -> str:
        return f"NLL {spell(self.shape)}"

    def operands(self) -> tuple[np.ndarray, np.ndarray]:
        batch, classes, *sides = self.shape
        return -np.abs(normal(self.shape, 0)), labels((batch, *sides), classes)

    def thnn(self, step: str, thnn: Any) -> Call:
        module = "SpatialClassNLLCriterion" if len(self.shape) == 4 else "ClassNLLCriterion"
        (x, target), loss = self.operands(), blank((1,))
        settings = True, None, blank((1,)), NO_IGNORED_CLASS, True
        forward = Call(getattr(thnn.backend, f"{module}_updateOutput"), x, target, loss, *settings)
        if step == "forward":
            return forward.into(loss).not_reading(x)
        forward.run()
        backward, dx = getattr(thnn.backend, f"{module}_updateGradInput"), blank(x.shape)
        return Call(backward, x, target, np.ones(1, x.dtype), dx, *settings).into(dx).not_reading(x)

    def torch(self, step: str, torch: Any, tensor: Convert) -> Call:
        name = "nll_loss2d" if len(self.shape) == 4 else "nll_loss"
        x, target = map(tensor, self.operands())
        arguments = x, target, None, MEAN, NO_IGNORED_CLASS
        if step == "forward":
            return Call(getattr(torch._C._nn, name), *arguments, out=torch.zeros(()))
        backward, dx = (
            getattr(torch.ops.aten, f"{name}_backward").grad_input,
            tensor(blank(x.shape)),
        )
        total_weight = torch.tensor(float(target.numel()))
        return Call(backward, torch.ones(()), *arguments, total_weight, grad_input=dx)


SOFTMAX_SHAPES = [(256, 1000), (32, 32003), (4096, 10), (4, 21, 65, 65)]
CASES: list[Case] = [
    *(SoftMax(module, shape) for module in ("SoftMax", "LogSoftMax") for shape in SOFTMAX_SHAPES),
    Elementwise("MSE", (64, 784)),
    Elementwise("MSE", (8, 3, 224, 224)),
    Elementwise("BCE", (64, 784)),
    Elementwise("BCE", (4, 1, 255, 255)),
    NLL((256, 1000)),
    NLL((4096, 10)),
    NLL((4, 21, 65, 65)),
]
