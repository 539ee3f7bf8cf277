"""Notices changes to a model that make a plan of it stale."""

import numbers
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from thnn.nn._core._component import RESULTS
from thnn.nn._core._module import Module

SETTINGS = numbers.Number, str, tuple, type(None)


class Fields:
    """Some fields of some modules, in lists that C can go through."""

    def __init__(self, fields: list[tuple[Module, str]]) -> None:
        self._dicts, self._names = [vars(module) for module, _ in fields], [x for _, x in fields]
        self.then = [list(x) if isinstance(x, list) else x for x in self.now()]

    def now(self) -> list[Any]:
        return [*map(dict.get, self._dicts, self._names)]


class Watch:
    """Of the modules that are not `lowered`, and so run as themselves, only the mode counts."""

    def __init__(self, model: Module, lowered: Sequence[Module]) -> None:
        arrays, settings = [], [(module, "train") for module in model.listModules()]
        for module in lowered:
            for name in vars(module).keys() - {"train", *RESULTS, *module._work}:
                if isinstance(value := vars(module)[name], np.ndarray):
                    arrays.append((module, name))
                elif name == "modules" or isinstance(value, SETTINGS):
                    settings.append((module, name))
        self._arrays, self._settings = Fields(arrays), Fields(settings)
        self._dicts = [vars(module) for module in lowered]
        self._layers = [module for module in model.listModules() if not module._children()]
        self._outline = self._present_outline()

    def _present_outline(self) -> list[Any]:
        """A new field may replace a method, and a `gradInput` of None saves work."""
        return [*map(len, self._dicts), *[layer.gradInput is None for layer in self._layers]]

    def has_same_arrays(self) -> bool:
        return all(map(operator.is_, self._arrays.now(), self._arrays.then))

    def holds(self) -> bool:
        try:
            same_settings = self._settings.now() == self._settings.then
        except ValueError:  # one has become an array
            return False
        return same_settings and self.has_same_arrays() and self._present_outline() == self._outline
