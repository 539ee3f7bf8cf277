"""The passes of a model on inputs of one shape, while its structure and settings stay."""

import contextlib
from typing import Any

import numpy as np

import thnn
from thnn._memory import zeros
from thnn._tree import is_table, leaves, mapped
from thnn._typing import Array
from thnn.graph._inner import Blocks, Passes, Recording, Value, recorded
from thnn.nn._compile._nest import signature
from thnn.nn._compile._opaque import Irregular, same_random_stream
from thnn.nn._compile._training_walk import STATISTICS, TrainingWalk
from thnn.nn._compile._walk import Lowered, lowered
from thnn.nn._compile._watch import Watch
from thnn.nn._core._component import describe, typename
from thnn.nn._core._module import Module

TOKEN = np.zeros(())


class Trainer:
    """It has no `passes` if no graph is faithful to the model, which then has to run as itself."""

    def __init__(self, model: Module, input: Any, blocks: Blocks) -> None:
        self.model, self.key = model, signature(input)
        self.passes: Passes | None = None
        self.watch = Watch(model, [])
        numeric = all(isinstance(x, np.ndarray) and x.dtype.kind in "biuf" for x in leaves(input))
        if numeric and all(gradient is not None for gradient in model.parameters()[1]):
            with contextlib.suppress(Irregular), same_random_stream():
                self._plan(input, blocks)

    def _plan(self, input: Any, blocks: Blocks) -> None:
        def follow(recording: Recording) -> tuple[TrainingWalk, Lowered]:
            walk = TrainingWalk(self.model, recording)
            return walk, lowered(walk, input)

        walk, (graph, self._layout) = recorded(follow)
        inside = (walk.originals.get(id(twin)) for twin in walk.lowered)
        self.watch = Watch(self.model, [*filter(None, inside)])
        self._errand, self._skips_gradients = walk.errand, walk.skips_gradients
        self._outputs = graph.outputs[: len([*leaves(self._layout)])]
        self._tokens = [TOKEN] * (len(graph.outputs) - len(self._outputs))
        fields = (getattr(m, name, None) for m in self.model.listModules() for name in STATISTICS)
        self._statistics = [x for x in fields if x is not None and self._tokens]
        self.passes = Passes(
            graph, graph.inputs, walk.totals, blocks, training=self.model.train is not False
        )

    def forward(self, input: Any) -> Any:
        if self.passes is None:
            return self.model.forward(input)
        if self._tokens:
            return self._tentatively(self.passes, input)
        return self._nested(self.passes.forward(arrays_of(input)))

    def _nested(self, outputs: list[Array]) -> Any:
        return outputs[0] if self._layout == 0 else mapped(outputs.__getitem__, self._layout)

    def _tentatively(self, passes: Passes, input: Any) -> Any:
        """A layer that runs as itself may turn out to have outputs of no fixed shape."""
        generator: Any = thnn.default_generator
        state, statistics = generator.__reduce__()[-1], [x.copy() for x in self._statistics]
        try:
            return self._nested(passes.forward(arrays_of(input)))
        except Irregular:
            generator.__setstate__(state)
            for array, earlier in zip(self._statistics, statistics, strict=True):
                array[...] = earlier
            self.passes = None
            return self.model.forward(input)

    def backward(self, input: Any, gradOutput: Any, data: bool, scale: float | None) -> Any:
        """Find the input's gradient if `data`, and the parameters' unless `scale` is None."""
        assert self.passes is not None
        seeds = [*map(self._seed, self._outputs, self._given(self._layout, gradOutput))]
        self._errand.scale = scale
        found = self.passes.backward(arrays := arrays_of(input), seeds + self._tokens, data, scale)
        if not data or (self._skips_gradients and all(x is None for x in found)):
            return None
        gradients = map(self._or_zeros, found, arrays)
        return mapped(lambda _: next(gradients), input)

    def _or_zeros(self, gradient: Array | None, x: Array) -> Array:
        if gradient is not None:
            return gradient
        return zeros(x.shape, x.dtype)

    def _given(self, layout: Any, gradOutput: Any) -> list[Any]:
        """Return what `gradOutput` holds for each array of the output."""
        if isinstance(layout, int) or gradOutput is None:
            return [gradOutput for _ in leaves(layout)]
        if not is_table(gradOutput) or len(gradOutput) != len(layout):
            raise ValueError(
                f"{typename(self.model)}: gradOutput has {describe(gradOutput)} "
                f"where the output has a list of {len(layout)}"
            )
        return [x for pair in zip(layout, gradOutput, strict=True) for x in self._given(*pair)]

    def _seed(self, output: Value, given: Any) -> Array | None:
        if output.dtype.kind != "f" or (given is None and self._layout != 0):
            return None
        self.model._check("gradOutput", given, np.empty(0, output.dtype))
        return self.model._shaped("gradOutput", given, output.shape)


def arrays_of(input: Any) -> list[Array]:
    return [input] if type(input) is np.ndarray else [*leaves(input)]
