"""Fully connected layers, from matrix-vector products to large GEMMs."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from benchmarks.case import NUMPY, THNN, TORCH, Call, Case, Convert, blank, normal, zeros


@dataclass(frozen=True)
class Linear(Case):
    source: str
    batch: int
    inputs: int
    outputs: int

    steps = ("forward", "data", "weight")
    contenders = (THNN, TORCH, NUMPY)

    @property
    def name(self) -> str:
        return f"Linear {self.source} {self.batch}x{self.inputs} to {self.outputs}"

    def flops(self) -> int:
        return 2 * self.batch * self.inputs * self.outputs

    def operands(self) -> list[np.ndarray]:
        """Return the input, weight, bias and output gradient."""
        batch, inputs, outputs = self.batch, self.inputs, self.outputs
        shapes = (batch, inputs), (outputs, inputs), (outputs,), (batch, outputs)
        return [normal(shape, seed) for seed, shape in enumerate(shapes)]

    def thnn(self, step: str, thnn: Any) -> Call:
        x, w, b, dy = self.operands()
        if step == "forward":
            y = blank(dy.shape)
            return Call(thnn.backend.Linear_updateOutput, x, y, w, b, None).into(y)
        if step == "data":
            dx = blank(x.shape)
            return Call(thnn.backend.Linear_updateGradInput, x, dy, dx, w).into(dx).not_reading(x)
        dw, db = zeros(w.shape), zeros(b.shape)
        routine = thnn.backend.Linear_accGradParameters
        return Call(routine, x, dy, None, w, b, dw, db, None, 1.0).into(dw, db).not_reading(w, b)

    def torch(self, step: str, torch: Any, tensor: Convert) -> Call:
        x, w, b, dy = map(tensor, self.operands())
        if step == "forward":
            return Call(torch.addmm, b, x, w.t(), out=tensor(blank(dy.shape)))
        if step == "data":
            return Call(torch.mm, dy, w, out=tensor(blank(x.shape)))
        dw, db, ones = tensor(zeros(w.shape)), tensor(zeros(b.shape)), torch.ones(self.batch)

        def accumulate(x: Any, columns: Any) -> tuple[Any, Any]:
            return dw.addmm_(columns, x), db.addmv_(columns, ones)

        return Call(accumulate, x, dy.t())

    def numpy(self, step: str) -> Call:
        """NumPy cannot add to a product, and is spared the addition to the weight's gradient."""
        x, w, b, dy = self.operands()
        y, dw, ones = blank(dy.shape), blank(w.shape), np.ones(self.batch, x.dtype)
        if step == "forward":
            return Call(lambda x, w: np.add(np.matmul(x, w, out=y), b, out=y), x, w.T)
        if step == "data":
            return Call(np.matmul, dy, w, out=blank(x.shape))
        return Call(lambda x, dy: (np.dot(dy, x, out=dw), dy @ ones), x, dy.T)


@dataclass(frozen=True)
class Products(Case):
    """A batch of products, whose right operand is as it is or transposed."""

    batch: int
    rows: int
    depth: int
    columns: int

    steps = ("plain", "transposed")
    contenders = (THNN, TORCH, NUMPY)

    @property
    def name(self) -> str:
        return f"{self.batch} products {self.rows}x{self.depth} to {self.columns}"

    def flops(self) -> int:
        return 2 * self.batch * self.rows * self.depth * self.columns

    def operands(self, step: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        a, b = (
            normal((self.batch, self.rows, self.depth), 0),
            normal((self.batch, self.columns, self.depth), 1).mT,
        )
        return a, b.copy() if step == "plain" else b, blank((self.batch, self.rows, self.columns))

    def thnn(self, step: str, thnn: Any) -> Call:
        a, b, c = self.operands(step)
        return Call(thnn.backend.gemm, a, b, c, 1.0, 0.0).into(c)

    def torch(self, step: str, torch: Any, tensor: Convert) -> Call:
        a, b, c = map(tensor, self.operands(step))
        return Call(torch.bmm, a, b, out=c)

    def numpy(self, step: str) -> Call:
        a, b, c = self.operands(step)
        return Call(np.matmul, a, b, out=c)


CASES: list[Case] = [
    Linear("ResNet", 1, 2048, 1000),
    Linear("VGG", 1, 4096, 1000),
    Linear("VGG", 8, 4096, 1000),
    Linear("MobileNet", 32, 1024, 1000),
    Linear("LeNet", 64, 400, 120),
    Linear("LeNet", 64, 84, 10),
    Linear("DCGAN", 128, 100, 8192),
    Linear("MLP", 256, 784, 512),
    Linear("MLP", 256, 2048, 2048),
    Linear("odd", 3, 333, 777),
    Linear("odd", 101, 1001, 257),
    Linear("LSTM", 16, 512, 2048),
    Products(12, 128, 64, 128),
    Products(256, 16, 24, 16),
]
