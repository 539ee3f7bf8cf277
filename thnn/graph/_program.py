"""Programs: graphs of symbols together with their parameters and memory."""

import functools
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from thnn._files import write_npz
from thnn._lock import Lock
from thnn._memory import zeros
from thnn._typing import Array, Shape
from thnn.graph._binding import Binding, bind
from thnn.graph._form import Step, Value
from thnn.graph._store import Store, fitting, read_npz
from thnn.graph._training import Passes
from thnn.layers import Symbol
from thnn.layers._inner import call_text, table, updated_by
from thnn.ops._inner import Integers


def compile(
    symbol_or_list: Symbol | Sequence[Symbol],
    shapes: Mapping[str, Integers] | None = None,
    dtype: DTypeLike = np.float32,
    training: bool = False,
    *,
    dtypes: Mapping[str, DTypeLike] | None = None,
    input_gradients: bool = True,
) -> "Program":
    """Infer every shape, start the parameters, and return a program that computes the symbols.

    Args:
        symbol_or_list: the output, or a list of them
        shapes: of the inputs, by name
        dtype: float32 or float64, for the inputs, parameters and state
        training: the mode of the ops, such as dropout, that were not given one
        dtypes: of the inputs that have another, such as int64 indices, by name
        input_gradients: whether `backward` returns those of the inputs, at some cost
    """
    several = isinstance(symbol_or_list, list | tuple)
    symbols: list[Any] = list(symbol_or_list) if several else [symbol_or_list]
    for symbol in symbols:
        if not isinstance(symbol, Symbol):
            raise TypeError(f"compile: got {type(symbol).__name__}, expected a symbol")
    if not symbols:
        raise ValueError("compile: got an empty list, expected at least one symbol")
    binding = bind(symbols, {} if shapes is None else shapes, dtype, dtypes, bool(training))
    return Program(symbols, several, binding, np.dtype(dtype), input_gradients, bool(training))


class Program:
    """What `compile` returns. It serves one call at a time, and other threads wait."""

    def __init__(
        self,
        symbols: list[Symbol],
        several: bool,
        binding: Binding,
        dtype: np.dtype[Any],
        input_gradients: bool,
        training: bool = False,
    ) -> None:
        graph = binding.graph
        self._symbols, self._several, self._graph = symbols, several, graph
        self._roles = {x.name: x._role for x in binding.variables}
        inputs, trained, untrained = (
            [value for value in graph.inputs if self._roles[value.name] == role]
            for role in ("input", "parameter", "state")
        )
        self._inputs = {value.name: np.zeros(value.shape, value.dtype) for value in inputs}
        self._parameters, self._gradients = Store(trained, dtype), Store(trained, dtype)
        self._state = Store(untrained, dtype)
        arrays = self._inputs | self._parameters | self._state
        fixed = {value: arrays[value.name] for value in graph.inputs}
        for variable, array in zip(binding.variables, fixed.values(), strict=True):
            if variable._initial is not None:
                array[...] = variable._initial(array.shape)

        self._updated = [v.name for step in graph.steps for v in updates(step) if v in inputs]
        self._reported = [v for v in inputs if input_gradients and v.dtype.kind == "f"]
        totals = {value: self._gradients[value.name] for value in trained}
        self._passes = Passes(
            replace(graph, inputs=[], fixed=fixed), self._reported, totals, training=training
        )
        self._forwarded = False
        self._lock = Lock()

    @property
    def parameters(self) -> dict[str, Array]:
        """The trained arrays by name. Write into them, or assign to a name, which copies."""
        return self._parameters

    @parameters.setter
    def parameters(self, arrays: Mapping[str, ArrayLike]) -> None:
        self._parameters.update(arrays)

    @property
    def gradients(self) -> dict[str, Array]:
        """The parameters' gradients by name, which each `backward` overwrites."""
        return self._gradients

    @property
    def state(self) -> dict[str, Array]:
        """The untrained arrays by name: running statistics and constants."""
        return self._state

    @state.setter
    def state(self, arrays: Mapping[str, ArrayLike]) -> None:
        self._state.update(arrays)

    @property
    def flat_parameters(self) -> Array:
        """All parameters as one vector on the same memory, for `thnn.optim`."""
        return self._parameters.flat

    @flat_parameters.setter
    def flat_parameters(self, values: ArrayLike) -> None:
        flat = self._parameters.flat
        flat[...] = fitting("flat_parameters", values, flat.shape)

    @property
    def flat_gradients(self) -> Array:
        """All gradients as one vector on the same memory."""
        return self._gradients.flat

    @flat_gradients.setter
    def flat_gradients(self, values: ArrayLike) -> None:
        flat = self._gradients.flat
        flat[...] = fitting("flat_gradients", values, flat.shape)

    @property
    def output_shapes(self) -> list[Shape]:
        """The shape of each output."""
        return [value.shape for value in self._graph.outputs]

    def forward(self, /, **inputs: ArrayLike) -> Any:
        """Return the output as a new array, or a list of them if a list was compiled."""
        if inputs.keys() != self._inputs.keys():
            raise TypeError(f"forward: got {list(inputs)}, expected {list(self._inputs)}")
        given = {name: admitted(name, inputs[name], own) for name, own in self._inputs.items()}
        for name in self._updated:
            if not given[name].flags.writeable or given[name].dtype.kind != "f":
                raise ValueError(f"{name} is updated in training, expected writable floats")

        with self._lock():
            self._forwarded = False
            for name, array in given.items():
                self._inputs[name][...] = array
            results = self._passes.forward([])
            for name in self._updated:
                given[name][...] = self._inputs[name]
            self._forwarded = True
        return results if self._several else results[0]

    def backward(self, grad_output: Any = None) -> dict[str, Array]:
        """Set `gradients` for the last `forward`, and return those of the floating inputs by name.

        `grad_output` has the form of the output, and defaults to ones. In a list, None leaves that
        output out. The parameters must not have changed since `forward`.
        """
        seeds = self._seeds(grad_output)
        with self._lock():
            if not self._forwarded:
                raise RuntimeError("backward: call forward first")
            flat = self._gradients.flat
            seeds = [
                x.copy() if x is not None and np.may_share_memory(x, flat) else x for x in seeds
            ]
            flat.fill(0)
            found = self._passes.backward([], seeds, data=True, scale=1)
        return {
            x.name: zeros(x.shape, x.dtype) if gradient is None else gradient
            for x, gradient in zip(self._reported, found, strict=True)
        }

    @functools.cached_property
    def _ones(self) -> list[Array]:
        return [np.ones(y.shape, y.dtype) for y in self._graph.outputs]

    def _seeds(self, grad_output: Any) -> list[Array | None]:
        shapes = self.output_shapes
        if grad_output is None:
            return [*self._ones]
        if not self._several:
            return [fitting("grad_output", grad_output, shapes[0])]
        if not isinstance(grad_output, list | tuple) or len(grad_output) != len(shapes):
            raise ValueError(f"grad_output does not fit: expected a list of {len(shapes)}")
        return [
            None if seed is None else fitting(f"grad_output[{position}]", seed, shape)
            for position, (seed, shape) in enumerate(zip(grad_output, shapes, strict=True))
        ]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the parameters and the state to an `.npz` file, by name."""
        with self._lock():
            write_npz(path, self._parameters | self._state)

    def load(self, path: str | os.PathLike[str], *, strict: bool = True) -> None:
        """Read the parameters and the state from an `.npz` file, or raise and change nothing.

        The file must have exactly the program's names. If not `strict`, the common ones are read.
        """
        found, own = read_npz(path), self._parameters | self._state
        missing, extra = sorted(own.keys() - found.keys()), sorted(found.keys() - own.keys())
        if strict and (missing or extra):
            kinds = ("lacks", missing), ("also has", extra)
            faults = [f"{fault} {names}" for fault, names in kinds if names]
            raise ValueError(f"{os.fspath(path)}: {', and '.join(faults)}")
        common = {
            name: fitting(f"{os.fspath(path)}: {name}", found[name], array.shape)
            for name, array in own.items()
            if name in found
        }
        with self._lock():
            for name, array in common.items():
                own[name][...] = array

    def __repr__(self) -> str:
        inputs = {name: array.shape for name, array in self._inputs.items()}
        return f"<program from {inputs} to {self.output_shapes}>"

    def __str__(self) -> str:
        rows = [[x.name, self._roles[x.name], str(x.shape), ""] for x in self._graph.inputs]
        for step in self._graph.steps:
            shapes = " ".join(str(value.shape) for value in step.outputs)
            arguments = call_text(step.inputs, step.attributes)
            rows.append([step.name, step.op.__name__, shapes, arguments])
        return table(("name", "kind", "shape", "arguments"), rows)


def updates(step: Step) -> list[Value]:
    if not step.settings.get("training") or step.settings.get("use_global_stats"):
        return []
    return [x for i in updated_by(step.op) if isinstance(x := step.inputs[i], Value)]


def admitted(name: str, given: ArrayLike, target: Array) -> Array:
    """Return an input that can be copied into `target` without changing any whole number."""
    array, dtype = fitting(name, given, target.shape), target.dtype
    if not np.can_cast(array.dtype, dtype, "same_kind"):
        raise TypeError(f"{name} has dtype {array.dtype}, expected {dtype}")
    if array.dtype.kind in "iu" and array.dtype != dtype and array.size:
        if dtype.kind == "f":
            greatest = 2 ** (np.finfo(dtype).nmant + 1)
            least = -greatest
        else:
            least, greatest = np.iinfo(dtype).min, np.iinfo(dtype).max
        if int(array.min()) < least or int(array.max()) > greatest:
            raise ValueError(
                f"{name} has integers outside {least} to {greatest}, which {dtype} cannot hold: "
                "give its dtype to compile, in dtypes"
            )
    return array
