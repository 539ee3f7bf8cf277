"""Nested values: lists, tuples and dicts to any depth. Whatever else they hold is a leaf."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from thnn._typing import Array

TABLES = (list, tuple)  # what stands for a Lua table that counts its items
BRANCHES = (*TABLES, dict)


def is_table(value: object) -> bool:
    return isinstance(value, TABLES)


def leaves(tree: Any, branches: Any = BRANCHES) -> Iterator[Any]:
    """Yield the leaves in the order in which `mapped` visits them."""
    if isinstance(tree, branches):
        for branch in tree.values() if isinstance(tree, dict) else tree:
            yield from leaves(branch, branches)
    else:
        yield tree


def mapped(
    change: Callable[..., Any],
    tree: Any,
    *others: Any,
    branches: Any = BRANCHES,
    keep_tuples: bool = False,
) -> Any:
    """Return a tree of `change(leaf, *the others' leaves)`, with lists for tuples by default."""
    if not isinstance(tree, branches):
        return change(tree, *others)
    descend = functools.partial(mapped, change, branches=branches, keep_tuples=keep_tuples)
    if isinstance(tree, dict):
        for other in others:
            if not isinstance(other, dict) or other.keys() != tree.keys():
                raise ValueError(f"expected a dict with the keys {list(tree)}")
        return {key: descend(tree[key], *(other[key] for other in others)) for key in tree}
    for other in others:
        if not isinstance(other, TABLES) or len(other) != len(tree):
            raise ValueError(f"expected a list or tuple of {len(tree)}")
    items = list(map(descend, tree, *others))
    if not keep_tuples or isinstance(tree, list):
        return items
    return type(tree)(*items) if hasattr(tree, "_fields") else tuple(items)


def mapped_arrays(change: Callable[[Array], Any], tree: Any) -> Any:
    """Return a tree in which the arrays are changed, and the other leaves stay."""
    return mapped(lambda leaf: change(leaf) if isinstance(leaf, np.ndarray) else leaf, tree)
