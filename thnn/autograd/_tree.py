"""The arrays of a nested value. None holds none, and a wrapper holds the one that it wraps."""

from collections.abc import Callable
from typing import Any

from thnn._tree import leaves, mapped
from thnn.ops._inner import Wrapper


def unwrapped(value: Any) -> Any:
    return value._unwrap() if isinstance(value, Wrapper) else value


def arrays_in(tree: Any) -> list[Any]:
    return [unwrapped(leaf) for leaf in leaves(tree) if leaf is not None]


def map_tree(function: Callable[..., Any], tree: Any, *others: Any) -> Any:
    """Return a value of the very form of `tree`, with `function` applied to each array."""

    def at_leaf(leaf: Any, *others: Any) -> Any:
        if isinstance(leaf, Wrapper):
            return leaf._rewrap(function(leaf._unwrap(), *map(unwrapped, others)))
        return None if leaf is None else function(leaf, *others)

    return mapped(at_leaf, tree, *others, keep_tuples=True)
