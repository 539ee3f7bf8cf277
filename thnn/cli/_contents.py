"""The contents of a checkpoint as a tree, with the paths by which every command names them."""

from __future__ import annotations

import difflib
from collections import Counter, deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from thnn import nn, t7
from thnn.cli._errors import CommandError, printable
from thnn.nn._inner import RESULTS, Component, typename

ROOT = "."
DEEPEST = 200
LONGEST_NAME = 200

# Work space that some release of a layer saved, and that its class in thnn has no use for.
STALE = frozenset(
    {"addBuffer", "columns", "connTableRev", "convDescData", "fgradInput", "finput", "ones"}
    | {"buffer", "buffer2", "centered", "normalized", "save_mean", "save_std", "std"}
    | {"indices", "mask", "maskByteTensor", "maxIdx", "maxVals", "minIdx", "minVals"}
    | {"inShape", "outShape", "sharedparams", "output_tensor", "target", "total_weight_tensor"}
)

Step = tuple[str, Any]


@dataclass(eq=False, slots=True)
class Entry:
    """A value at one place in a checkpoint."""

    path: str
    value: Any
    parent: Entry | None = None
    depth: int = 0
    children: list[Entry] = field(default_factory=list)
    same_as: Entry | None = None  # where a shared table or module has its contents listed
    cut: bool = False  # its contents lie deeper than DEEPEST

    def walk(self) -> Iterator[Entry]:
        """Yield this entry and all within it, each before its contents."""
        stack = [self]
        while stack:
            yield (entry := stack.pop())
            stack += reversed(entry.children)

    def reach(self) -> Iterator[Entry]:
        """Like `walk`, but go on to what is shared and listed elsewhere."""
        starts, seen = deque([self]), set()
        while starts:
            if (start := starts.popleft()) in seen:
                continue
            for entry in start.walk():
                if entry not in seen:
                    seen.add(entry)
                    yield entry
                    if entry.same_as:
                        starts.append(entry.same_as)

    def modules(self) -> list[nn.Module]:
        """Return each module within reach once."""
        return [x.value for x in self.reach() if isinstance(x.value, nn.Module) and not x.same_as]

    def models(self) -> list[Entry]:
        """Return the modules here that are not part of another."""
        if isinstance(self.value, nn.Module):
            # Only its name tells a criterion of an unknown class from a layer.
            return [] if class_name(self.value).endswith("Criterion") else [self]
        return [model for child in self.children if not child.same_as for model in child.models()]


def class_name(module: Component) -> str:
    return module.typename if isinstance(module, t7.UnknownModule) else typename(module)


def layers(value: Any) -> list[Step]:
    modules = vars(value).get("modules") if isinstance(value, Component) else None
    return [(str(i), x) for i, x in enumerate(modules)] if isinstance(modules, list) else []


def is_worth_listing(module: Component, name: str, value: Any) -> bool:
    """Leave out results, gradients and work space, and the settings that a module prints."""
    if name in (*RESULTS, *getattr(module, "_work", ())) or name.startswith(("_", "grad")):
        return False
    # People hang data such as `mean` and `std` on a whole network.
    if name in STALE and not isinstance(module, nn.Sequential | nn.gModule | t7.UnknownModule):
        return False
    if isinstance(value, np.ndarray):
        return value.size > 0
    if name == "modules" and isinstance(value, list):
        return False
    if isinstance(module, t7.UnknownModule):
        return True
    if isinstance(value, list):
        return any(isinstance(item, np.ndarray | Component | str) for item in value)
    return isinstance(value, Component) or (isinstance(value, dict) and bool(value))


def key_order(key: Any) -> tuple[int, Any]:
    """Lua saves a table in no particular order."""
    if isinstance(key, int | float):
        return 0, key
    return (1, key) if isinstance(key, str) else (2, key) if isinstance(key, bytes) else (3, 0)


def key_name(key: Any) -> str:
    if isinstance(key, bytes):
        key = key.decode(errors="backslashreplace")
    if not isinstance(key, str | int | float):
        return "<key>"
    name = printable(str(key)[:LONGEST_NAME])
    return f"'{name}'" if name in ("", ROOT) else name


def fields(value: Any) -> list[Step]:
    """Return what a value holds, apart from its layers."""
    if isinstance(value, t7.UnknownObject):
        if not isinstance(value.fields, list | dict):
            return [("fields", value.fields)]
        value = value.fields
    elif isinstance(value, Component):
        value = {k: v for k, v in vars(value).items() if is_worth_listing(value, k, v)}
    if isinstance(value, dict):
        return [(key_name(key), value[key]) for key in sorted(value, key=key_order)]
    return [(str(index), item) for index, item in enumerate(value)]


def has_contents(value: Any) -> bool:
    return isinstance(value, list | dict | Component | t7.UnknownObject)


def all_layers(root: Any) -> set[int]:
    """Return the ids of the modules that are a layer of some other."""
    found: set[int] = set()
    stack, seen = [root], set()
    while stack:
        if has_contents(value := stack.pop()) and id(value) not in seen:
            seen.add(id(value))
            found.update(id(layer) for _, layer in layers(value))
            stack += [item for _, item in layers(value) + fields(value)]
    return found


class Contents:
    """A loaded file. What it holds in several places has its contents listed at one of them."""

    def __init__(self, file: Path, load: Callable[[Path], Any] = t7.load) -> None:
        self.file, self.root = file, Entry(ROOT, load(file))
        self.by_path = {ROOT: self.root}
        self.by_id: dict[int, Entry] = {}
        self.clashes: Counter[str] = Counter()

        # A layer belongs to its container, though a field such as `pooling` may point to it too.
        housed = all_layers(self.root.value)
        queue, pointers = deque([self.root]), deque[Entry]()
        while queue or pointers:
            entry = (queue or pointers).popleft()
            if not has_contents(entry.value):
                continue
            if id(entry.value) in self.by_id:
                entry.same_as = self.by_id[id(entry.value)]
            elif entry.depth == DEEPEST:
                entry.cut = True
            else:
                self.by_id[id(entry.value)] = entry
                queue.extendleft(reversed([self.add(entry, *x) for x in layers(entry.value)]))
                for name, value in fields(entry.value):
                    (pointers if id(value) in housed else queue).append(
                        self.add(entry, name, value)
                    )

    def add(self, parent: Entry, name: str, value: Any) -> Entry:
        path = plain = name if parent is self.root else f"{parent.path}.{name}"
        while path in self.by_path:  # as with the keys 1 and "1"
            self.clashes[plain] += 1
            path = f"{plain}~{self.clashes[plain] + 1}"
        entry = self.by_path[path] = Entry(path, value, parent, parent.depth + 1)
        parent.children.append(entry)
        return entry

    def find(self, path: str | None) -> Entry:
        """Return the entry at a path, or without one the whole file's."""
        if entry := self.by_path.get(ROOT if path is None else path):
            return entry.same_as or entry
        holders = [name for name, entry in self.by_path.items() if entry.children][:10_000]
        close = difflib.get_close_matches(str(path), holders, 1)
        advice = f"did you mean {close[0]}?" if close else "`thnn inspect` lists the paths"
        raise CommandError(f"{self.file} has nothing at the path '{path}'; {advice}")

    def model(self, within: Entry) -> Entry:
        """Return the one model at or under an entry."""
        models = within.models()
        if len(models) == 1:
            return models[0]
        place = self.file if within is self.root else f"{within.path} in {self.file}"
        if not models:
            raise CommandError(f"{place} holds no model; `thnn inspect` shows what it holds")
        paths = ", ".join(model.path for model in models[:8]) + ", ..." * (len(models) > 8)
        raise CommandError(f"{place} holds {len(models)} models; --select one of {paths}")
