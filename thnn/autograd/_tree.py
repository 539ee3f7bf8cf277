"""Nested lists, tuples and dicts of arrays."""

from collections.abc import Callable
from typing import Any

from thnn.ops._op import Wrapper


def map_tree(function: Callable[..., Any], tree: Any, *others: Any) -> Any:
    """Return `tree` with `function(leaf, *the others' leaves)` for each leaf. None stays None."""
    if tree is None:
        return None
    if isinstance(tree, Wrapper):
        if others:
            others = tuple(each._unwrap() if isinstance(each, Wrapper) else each for each in others)
        return tree._rewrap(function(tree._unwrap(), *others))
    if isinstance(tree, dict):
        for other in others:
            if not isinstance(other, dict) or other.keys() != tree.keys():
                raise ValueError(f"expected a dict with the keys {list(tree)}")
        return {k: map_tree(function, v, *(other[k] for other in others)) for k, v in tree.items()}
    if isinstance(tree, (list, tuple)):
        for other in others:
            if not isinstance(other, (list, tuple)) or len(other) != len(tree):
                raise ValueError(f"expected a list or tuple of {len(tree)}")
        items = [map_tree(function, *branches) for branches in zip(tree, *others, strict=True)]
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
