"""Calls on a few dozen elements, where the cost is that of the call itself."""

from benchmarks.case import Case
from benchmarks.workloads.convolution import Convolution
from benchmarks.workloads.linear import Linear
from benchmarks.workloads.losses import NLL, Elementwise, SoftMax
from benchmarks.workloads.planes import BatchNorm, MaxPool
from benchmarks.workloads.pointwise import Activation, Layout

DENSE = Layout("dense 4x8", (4, 8))
CASES: list[Case] = [
    Activation("Threshold", DENSE),
    Activation("Sigmoid", DENSE),
    Activation("Tanh", DENSE),
    Linear("tiny", 4, 8, 6),
    SoftMax("LogSoftMax", (4, 10)),
    Elementwise("MSE", (4, 8)),
    NLL((4, 10)),
    Convolution("tiny", (1, 2, 5, 5), 2),
    MaxPool("tiny", (1, 2, 4, 4), kernel=2, stride=2),
    BatchNorm("tiny", (4, 3, 2, 2)),
]
