"""Inference with fixed weights, which every contender may fold and pack beforehand."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.case import ONNX_RUNTIME, OPENVINO, THNN, Call, Case, normal

# The models themselves are imported late, since a peer's process should not load thnn early.
FLOPS_OF_A_SAMPLE = {
    "ResNet-18": 3_628_146_688,
    "ResNet-50": 8_178_368_512,
    "MobileNetV2": 601_548_544,
    "GoogLeNet": 3_165_343_744,
    "Style transfer": 16_533_946_368,
    "U-Net": 12_096_372_736,
    "LSTM": 340_787_200,
    "Perceptron": 3_723_264,
}


@dataclass(frozen=True)
class Frozen(Case):
    kind: str
    batch: int

    steps = ("frozen",)
    contenders = (THNN, ONNX_RUNTIME, OPENVINO)

    @property
    def name(self) -> str:
        return f"{self.kind}, batch {self.batch},"

    def flops(self) -> int:
        return self.batch * FLOPS_OF_A_SAMPLE[self.kind]

    def model_and_input(self) -> tuple[Any, np.ndarray]:
        from benchmarks.models import NETWORKS

        network = NETWORKS[self.kind]
        return network.build(), normal((self.batch, *network.sample), 0)

    def thnn(self, step: str, thnn: Any) -> Call:
        model, x = self.model_and_input()
        return Call(thnn.nn.freeze(model, x), x)

    def export(self, path: Path) -> np.ndarray:
        import thnn

        model, x = self.model_and_input()
        thnn.onnx.export(model, x, path)
        return x


CASES: list[Case] = [Frozen(kind, batch) for kind in FLOPS_OF_A_SAMPLE for batch in (1, 8)]
