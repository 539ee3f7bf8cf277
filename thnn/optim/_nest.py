"""Parameters in nested dicts, lists and tuples, which an optimiser sees as one vector."""

import functools
import itertools
import numbers
from collections.abc import Callable, Iterator
from typing import Any, Protocol, TypeVar, TypeVarTuple, cast

import numpy as np
from numpy.lib.array_utils import byte_bounds

from thnn._memory import assign, empty, empty_like
from thnn._tree import BRANCHES, TABLES, mapped
from thnn._typing import Array
from thnn.dynamic import Tensor
from thnn.ops._inner import Wrapper
from thnn.optim._call import Call, Table, kind_of, like, value_and_gradient

Parameters = TypeVar("Parameters")
Results = TypeVarTuple("Results")

TENSORS = Tensor, Wrapper  # dynamic and static
PER_PARAMETER = "learningRates", "weightDecays"


class Optimiser(Protocol[*Results]):
    def __call__(
        self,
        opfunc: Callable[[Parameters], tuple[Any, Any]],
        x: Parameters,
        config: Table | None = None,
        state: Table | None = None,
    ) -> tuple[Parameters, *Results]: ...


def takes_nests(method: Callable[..., tuple[Array, *Results]]) -> Optimiser[*Results]:
    """Let an optimiser of an array take a nest, which it updates wholly or not at all."""

    @functools.wraps(method)
    def optimise(opfunc: Any, x: Any, config: Any = None, state: Any = None) -> tuple[Any, ...]:
        if not isinstance(x, BRANCHES + TENSORS):
            return method(opfunc, x, config, state)
        nest = Nest(method.__name__, x)
        vector = nest.gather("x", x)
        call = Call(nest.method, vector, config, state)
        config, state = call.config, call.state
        nest.check_layout(state.get("layout"))
        nested = [name for name in PER_PARAMETER if isinstance(config.get(name), BRANCHES)]
        if nested:
            config = {**config, **{name: nest.gather(name, config[name]) for name in nested}}

        def objective(point: Array) -> tuple[Any, Array]:
            nest.scatter(point)
            value, gradient = value_and_gradient(nest.method, opfunc(x))
            return as_number(value), nest.gather_gradient(gradient)

        start, remembered = spare(vector), {name: spare(value) for name, value in state.items()}
        try:
            _, *results = method(objective, vector, config, state)
            nest.scatter(vector)
        except BaseException:
            nest.scatter(start)
            state.clear()
            state.update(remembered)
            raise
        if any(np.shape(v) == vector.shape for v in state.values() if isinstance(v, np.ndarray)):
            state["layout"] = nest.layout
        return x, *(nest.shaped(each) if isinstance(each, np.ndarray) else each for each in results)

    return cast("Optimiser[*Results]", optimise)


class Nest:
    """Where each array of `x` lies in a vector of their widest dtype.

    An array that `x` holds several times is one parameter, and has one place.
    """

    def __init__(self, method: str, x: Any) -> None:
        self.method, self.x, self.size = method, x, 0
        self.arrays: dict[str, Array] = {}  # each parameter once, by its first path
        self.places: dict[Any, slice] = {}
        for path, array, _ in self.paired("x", x):
            if not isinstance(array, np.ndarray) or array.dtype not in (np.float32, np.float64):
                raise TypeError(
                    f"{method}: x{path} is {kind_of(array)}, expected a float32 or float64 array"
                )
            if not array.flags.writeable:
                raise ValueError(f"{method}: x{path} is read-only")
            if (key := identity(array)) not in self.places:
                self.arrays[path], self.places[key] = (
                    array,
                    slice(self.size, self.size + array.size),
                )
                self.size += array.size
        if not self.arrays:
            raise ValueError(f"{method}: x holds no arrays")
        self.check_overlap()
        self.dtype = np.result_type(*{array.dtype for array in self.arrays.values()})
        self.layout = [f"x{path} of shape {array.shape}" for path, array in self.arrays.items()]

    def paired(self, name: str, other: Any) -> Iterator[tuple[str, Any, Any]]:
        """Yield the path of each leaf of `x` but None, that leaf, and the other nest's."""

        def walk(path: str, ours: Any, theirs: Any) -> Iterator[tuple[str, Any, Any]]:
            if not isinstance(ours, BRANCHES):
                if ours is not None:
                    yield path, as_array(ours), as_array(theirs)
                return
            keyed = isinstance(ours, dict)
            fits = isinstance(theirs, dict if keyed else TABLES)
            if not fits or keys_of(theirs) != keys_of(ours):
                raise (ValueError if fits else TypeError)(
                    f"{self.method}: {name}{path} is {form_of(theirs)}, "
                    f"expected {form_of(ours)} like x{path}"
                )
            for key in keys_of(ours):
                yield from walk(f"{path}[{key!r}]", ours[key], theirs[key])

        return walk("", self.x, other)

    def check_overlap(self) -> None:
        within_reach: list[tuple[int, str]] = []
        for (low, high), path in sorted((byte_bounds(a), p) for p, a in self.arrays.items()):
            within_reach = [(end, other) for end, other in within_reach if end > low]
            for _, other in within_reach:
                if np.shares_memory(self.arrays[other], self.arrays[path]):
                    raise ValueError(
                        f"{self.method}: x{other} and x{path} overlap, "
                        "expected separate arrays or the very same one"
                    )
            within_reach.append((high, path))

    def check_layout(self, known: list[str] | None) -> None:
        """A state's vectors would fit any nest of the same size, and mislead it."""
        for theirs, ours in itertools.zip_longest(known or self.layout, self.layout):
            if theirs != ours:
                raise ValueError(
                    f"{self.method}: state is that of another nest, "
                    f"which has {theirs or 'nothing'} where this has {ours or 'nothing'}"
                )

    def part(self, vector: Array, array: Array) -> Array:
        """Return the view of a vector that stands for an array of `x`."""
        return vector[self.places[identity(array)]].reshape(array.shape)

    def gather(self, name: str, nest: Any) -> Array:
        """Return the vector of a nest like `x`, in which a number may stand for an array."""
        vector = empty((self.size,), self.dtype)
        for path, array, given in self.paired(name, nest):
            if not isinstance(given, numbers.Real):
                given = like(array, f"x{path}", given, f"{self.method}: {name}{path}")
            self.part(vector, array)[...] = given
        return vector

    def gather_gradient(self, nest: Any) -> Array:
        """Return the vector of a gradient, with the sum of those that a tied parameter has."""
        vector = empty((self.size,), self.dtype)
        counted = {}  # holds the arrays, so that no address comes twice
        for path, array, given in self.paired("the gradient", nest):
            given = np.asarray(given) if isinstance(given, np.generic) else given
            given = like(array, f"x{path}", given, f"{self.method}: the gradient{path}")
            part, term = self.part(vector, array), (identity(array), identity(given))
            if path in self.arrays:
                part[...] = given
            elif term not in counted:  # modules that share a gradient have added to it already
                part += given
            counted[term] = given
        return vector

    def scatter(self, vector: Array) -> None:
        for array, place in zip(self.arrays.values(), self.places.values(), strict=True):
            array[...] = vector[place].reshape(array.shape)

    def shaped(self, vector: Array) -> Any:
        """Return a vector as a new nest like `x`."""

        def copy_for(leaf: Any) -> Any:
            if leaf is None:
                return None
            array = self.part(vector, as_array(leaf)).astype(leaf.dtype)
            return leaf._rewrap(array) if isinstance(leaf, Wrapper) else array

        return mapped(copy_for, self.x, keep_tuples=True)


def keys_of(branch: Any) -> list[Any]:
    """Equal dicts give the same order, however they were built."""
    return sorted(branch, key=repr) if isinstance(branch, dict) else [*range(len(branch))]


def form_of(value: Any) -> str:
    if isinstance(value, dict):
        return f"a dict with the keys {keys_of(value)}"
    return f"a sequence of {len(value)}" if isinstance(value, TABLES) else kind_of(value)


def identity(array: Array) -> tuple[Any, ...]:
    """What two views of the very same elements have in common."""
    return array.ctypes.data, array.shape, array.strides, array.dtype


def as_array(leaf: Any) -> Any:
    return np.asarray(leaf) if isinstance(leaf, TENSORS) else leaf


def as_number(value: Any) -> Any:
    value = as_array(value)
    return value.item() if isinstance(value, np.ndarray) and value.size == 1 else value


def spare(value: Any) -> Any:
    """Return a copy of an array, in recycled memory, and anything else as it is."""
    return assign(empty_like(value), value) if isinstance(value, np.ndarray) else value
