"""From one input file to its output."""

import copy
from argparse import Namespace
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

import thnn
from thnn import nn
from thnn._tree import mapped_arrays
from thnn._typing import Array
from thnn.cli import _arrays
from thnn.cli._contents import Contents, Entry, layers
from thnn.cli._errors import CommandError
from thnn.cli._images import Coding, is_image
from thnn.cli._model import blaming, prepare, replaying, watch

Forward = Callable[[Any], Any]


class Reached(BaseException):
    """Carries a layer's output out of the model, past handlers that are meant for errors."""


def locate(contents: Contents, select: str | None, path: str | None) -> tuple[Entry, Entry | None]:
    """Return the model to run, and the layer to stop at."""
    top = contents.find(select)
    if path is None:
        return contents.model(top), None
    if not isinstance(contents.find(path).value, nn.Module):
        raise CommandError(f"{path} in {contents.file} is not a layer")
    layer = contents.by_path[path]
    models = top.models() or [contents.model(top)]
    for model in models:
        if layer in model.reach():
            return model, layer
    raise CommandError(f"the layer {path} is not part of the model at {models[0].path}")


def until(model: Entry, layer: Entry) -> Forward:
    """Run no further than a layer, so that the input need not suit those after it."""
    module, parent = layer.value, layer.parent
    if layer.same_as and parent and layer in parent.children[: len(layers(parent.value))]:
        # One module at several places: a twin tells this place from the others.
        module = parent.value.modules[parent.children.index(layer)] = copy.copy(module)

    def stop(output: Any) -> NoReturn:
        raise Reached(output)

    def forward(input: Any) -> Any:
        try:
            model.value.forward(input)
        except Reached as reached:
            return reached.args[0]
        raise CommandError(f"the model never runs the layer {layer.path}")

    watch(module, stop)
    return forward


def frozen(model: Entry, arguments: Namespace) -> Forward:
    """Freeze a model when its first input comes, and then print its profile if that is wanted."""
    compiled = None

    def forward(input: Any) -> Any:
        nonlocal compiled
        with replaying(model, input):
            if compiled is None:
                compiled = nn.freeze(model.value, input)
                if arguments.profile:
                    print(compiled.profile())
                    thnn.manual_seed(arguments.seed)
            return compiled(input)

    return forward


def unbatched(output: Array) -> Array:
    # View and Reshape may have dropped a batch axis of length 1 already.
    return output[0] if output.ndim > 1 and len(output) == 1 else output


class Runner:
    """A model that is ready for any number of inputs, none of which affects another."""

    names: Sequence[str] = ()  # of its inputs, if they have any

    def __init__(self, arguments: Namespace, coding: Coding, planes: int) -> None:
        self.batch, self.seed, self.coding = arguments.batch, arguments.seed, coding
        coding.channels = coding.channels or ("gray" if planes == 1 else "rgb")

    def compute(self, input: Any) -> Any:
        raise NotImplementedError

    def process(self, source: Path) -> Any:
        batch = is_image(source) if self.batch is None else self.batch
        try:
            input = (
                self.coding.read(source) if is_image(source) else _arrays.read(source, self.names)
            )
        except OSError as error:
            raise CommandError(error.strerror) from error
        thnn.manual_seed(self.seed)
        output = self.compute(mapped_arrays(lambda x: x[np.newaxis], input) if batch else input)
        return mapped_arrays(unbatched, output) if batch else output

    def write(self, target: Path, output: Any) -> None:
        if is_image(target):
            self.coding.write(target, output)
        else:
            _arrays.write(target, output)


class CheckpointRunner(Runner):
    def __init__(self, arguments: Namespace, coding: Coding) -> None:
        self.model, layer = locate(Contents(arguments.file), arguments.select, arguments.layer)
        self.dtype = prepare(self.model, arguments.dtype, arguments.train_mode)
        if layer:
            self.forward = until(self.model, layer)
        elif arguments.train_mode:
            self.forward = self.model.value.forward
        else:
            self.forward = frozen(self.model, arguments)
        counts = (vars(module).get("nInputPlane") for module in self.model.modules())
        super().__init__(arguments, coding, next((n for n in counts if isinstance(n, int)), 3))

    def compute(self, input: Any) -> Any:
        with blaming(self.model):
            output = self.forward(mapped_arrays(self.cast, input))
        if isinstance(output, float):  # as from a criterion within the model
            output = np.array(output, self.dtype)
        return output

    def cast(self, array: Array) -> Array:
        """Layers take indices in any type, so only those too large for it stay integers."""
        real = array.astype(self.dtype, order="C")
        return real if array.dtype.kind == "f" or np.array_equal(real, array) else array
