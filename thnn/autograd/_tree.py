"""Nested lists, tuples and dicts of arrays."""

import itertools
from collections.abc import Callable
from typing import Any

from thnn.ops._op import Wrapper


def unwrapped(value: Any) -> Any:
    return value._unwrap() if isinstance(value, Wrapper) else value


def map_tree(function: Callable[..., Any], tree: Any, *others: Any) -> Any:
    """Return `tree` with `function(leaf, *the others' leaves)` for each leaf. None stays None."""
    if tree is None:
        return None
    if isinstance(tree, Wrapper):
        return tree._rewrap(function(tree._unwrap(), *map(unwrapped, others)))
    if isinstance(tree, dict):
        for other in others:
            if not isinstance(other, dict) or other.keys() != tree.keys():
                raise ValueError(f"expected a dict with the keys {list(tree)}")
        return {k: map_tree(function, v, *(other[k] for other in others)) for k, v in tree.items()}
    if isinstance(tree, (list, tuple)):
        for other in others:
            if not isinstance(other, (list, tuple)) or len(other) != len(tree):
                raise ValueError(f"expected a list or tuple of {len(tree)}")
        items = list(map(map_tree, itertools.repeat(function), tree, *others))
        if hasattr(tree, "_fields"):
            return type(tree)(*items)
        return items if isinstance(tree, list) else tuple(items)
    return function(tree, *others)


def leaves(tree: Any) -> list[Any]:
    """Return the leaves in the order in which `map_tree` visits them."""
    if isinstance(tree, Wrapper):
        return [tree._unwrap()]
    if isinstance(tree, (list, tuple, dict)):
        branches = tree.values() if isinstance(tree, dict) else tree
        return [leaf for branch in branches for leaf in leaves(branch)]
    return [] if tree is None else [tree]
