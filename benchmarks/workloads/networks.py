"""Whole networks. For inference, every contender may fold and pack the weights beforehand."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.case import (
    CHANNELS_LAST,
    INDUCTOR,
    ONNX_RUNTIME,
    OPENVINO,
    THNN,
    TORCH,
    Call,
    Case,
    Convert,
    Feed,
    normal,
)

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
    "ConvNeXt": 8_911_062_528,
    "Transformer": 2_868_903_936,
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

    def onnx(self, folder: Path) -> tuple[Path, Feed]:
        import thnn

        model, x = self.model_and_input()
        thnn.onnx.export(model, x, folder / "model.onnx")
        return folder / "model.onnx", {"input": x}


@dataclass(frozen=True)
class File(Case):
    path: str
    shape: str

    contenders = (THNN, ONNX_RUNTIME)

    @property
    def name(self) -> str:
        return f"{Path(self.path).name} {self.shape}"

    def onnx(self, folder: Path) -> tuple[Path, Feed]:
        import onnx

        graph, shape = (
            onnx.load(self.path, load_external_data=False).graph,
            tuple(map(int, self.shape.split(","))),
        )
        weights, feed = {each.name for each in graph.initializer}, {}
        for port in (port for port in graph.input if port.name not in weights):
            dtype = onnx.helper.tensor_dtype_to_np_dtype(port.type.tensor_type.elem_type)
            feed[port.name] = (
                normal(shape, 0, dtype.name) if dtype.kind == "f" else np.ones(shape, dtype)
            )
        return Path(self.path), feed

    def thnn(self, step: str, thnn: Any) -> Call:
        model = thnn.onnx.load(self.path)
        call = Call(model, *self.onnx(Path())[1].values())
        return call.keeping([0])


@dataclass(frozen=True)
class Trained(Case):
    """Clear the gradients, forward, and backward to the parameters, but not to the input."""

    kind: str
    batch: int
    dtype: str = "float32"
    contenders: tuple[str, ...] = (THNN, TORCH, CHANNELS_LAST)

    steps = ("step",)

    @property
    def name(self) -> str:
        return f"{self.kind}, batch {self.batch},"

    def flops(self) -> int:
        return 3 * self.batch * FLOPS_OF_A_SAMPLE[self.kind]

    def model_and_data(self) -> tuple[Any, np.ndarray, np.ndarray]:
        from benchmarks.models import NETWORKS

        network = NETWORKS[self.kind]
        model, x = (
            network.build().type(self.dtype),
            normal((self.batch, *network.sample), 0, self.dtype),
        )
        model.training()
        return model, x, normal((self.batch, *network.result), 1, self.dtype)

    def thnn(self, step: str, thnn: Any) -> Call:
        plain, x, dy = self.model_and_data()
        next(m for m in plain.listModules() if m.weight is not None).gradInput = None
        model, gradients = thnn.nn.compile(plain), plain.parameters()[1]

        def train(x: np.ndarray, dy: np.ndarray) -> tuple[Any, ...]:
            model.zeroGradParameters()
            output = model.forward(x)
            model.backward(x, dy)
            return output, *gradients

        return self.checked(Call(train, x, dy))

    def torch(self, step: str, torch: Any, tensor: Convert) -> Call:
        from benchmarks.torch_models import translated

        plain, *data = self.model_and_data()
        with torch.inference_mode(False):
            model, arrays = translated(plain).to(getattr(torch, self.dtype)), [*map(tensor, data)]
            for parameter in (parameters := list(model.parameters())):
                parameter.data = tensor(parameter.detach().numpy())
        forward = torch.compile(model) if INDUCTOR in self.contenders else model

        def train(x: Any, dy: Any) -> tuple[Any, ...]:
            with torch.inference_mode(False):
                output = forward(x)
                return output.detach(), *torch.autograd.grad(output, parameters, dy)

        return self.checked(Call(train, *arrays))

    def checked(self, call: Call) -> Call:
        """Compare the last bias's gradient, and let the witness vouch for the rest.

        In float32, fifty normalisations amplify rounding beyond the tolerance, even between
        PyTorch's two layouts. The first weight's gradient depends on all others. PyTorch's LSTM
        orders its gates in another way.
        """
        if self.kind == "LSTM":
            return call.keeping([0])
        return call.keeping([0, 1] if self.dtype == "float64" else [-1])

    def witnesses(self) -> list[Case]:
        return [replace(self, batch=1, dtype="float64", contenders=())]


BATCHES = dict.fromkeys(FLOPS_OF_A_SAMPLE, 8) | {"Perceptron": 48}
TRAINING_BATCHES = BATCHES | {"Style transfer": 2, "U-Net": 2, "LSTM": 16}
del TRAINING_BATCHES["ConvNeXt"], TRAINING_BATCHES["Transformer"]  # not in torch_models.py

CASES: list[Case] = [Frozen(kind, batch) for kind in BATCHES for batch in (1, BATCHES[kind])]
TRAINED: list[Case] = [Trained(*pair) for pair in TRAINING_BATCHES.items()]
BESIDE_INDUCTOR: list[Case] = [
    Trained(*pair, contenders=(THNN, INDUCTOR)) for pair in TRAINING_BATCHES.items()
]
