"""The names that pickles use.

A pickle names a class or a function by its module. That must be a public one, so that the private
ones can be regrouped.
"""

import sys
from types import ModuleType
from typing import Any


def publish(package: str) -> None:
    """Give a package's public classes and functions its name.

    Unless it has an `__all__`, that becomes all its names without an underscore.
    """
    members = vars(sys.modules[package])
    for name in members.setdefault("__all__", sorted(n for n in members if not n.startswith("_"))):
        value = members.get(name)  # a package may import its own packages later
        if callable(value) and value.__module__ != package:
            value.__module__ = package


def formerly(module: str, **members: Any) -> None:
    """Keep a private module that is gone for the released pickles that name it."""
    vars(sys.modules.setdefault(module, ModuleType(module))).update(members)
