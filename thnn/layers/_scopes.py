"""Each thread's stack of scopes, and the names that it gives."""

import threading
import uuid
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import NamedTuple, TypeAlias

Namer: TypeAlias = Callable[[], str]


class Fresh:
    def __call__(self) -> str:
        return str(uuid.uuid4())

    def __repr__(self) -> str:
        return "UUIDs"


class Counter:
    def __init__(self) -> None:
        self._drawn = 0

    def __call__(self) -> str:
        self._drawn += 1
        return str(self._drawn - 1)

    def __repr__(self) -> str:
        return f"counter at {self._drawn}"


class Once:
    def __init__(self, name: str) -> None:
        self._name, self._used = checked("name", name), False

    def __call__(self) -> str:
        if self._used:
            raise ValueError(f"the name {self._name!r} has been used, and `named` gives it once")
        self._used = True
        return self._name

    def __repr__(self) -> str:
        return f"{self._name!r} once, {'used' if self._used else 'unused'}"


class Scope(NamedTuple):
    prefix: str | None
    namer: Namer


class Stack(threading.local):
    scopes: tuple[Scope, ...] = ()  # outermost first


stack = Stack()


def checked(what: str, name: object) -> str:
    if not isinstance(name, str):
        raise TypeError(f"{what} is {name!r}, expected a string")
    if not name:
        raise ValueError(f"{what} is '', expected at least one character")
    return name


@contextmanager
def replaced_stack(scopes: tuple[Scope, ...]) -> Iterator[None]:
    outer, stack.scopes = stack.scopes, scopes
    try:
        yield
    finally:
        stack.scopes = outer


def run_layer_builder() -> AbstractContextManager[None]:
    """Run a block on an empty stack of scopes."""
    return replaced_stack(())


@contextmanager
def subscope(prefix: str | None, namer: Namer) -> Iterator[None]:
    """Open a scope, whose `namer` takes nothing and returns the next name. `prefix` may be None."""
    if prefix is not None:
        checked("the prefix", prefix)
    if not callable(namer):
        raise TypeError(f"namer is {namer!r}, expected a function that returns a string")
    with replaced_stack((*stack.scopes, Scope(prefix, namer))):
        yield


@contextmanager
def sequential(name: str | None = None) -> Iterator[None]:
    """Open a scope with the prefix `name`, whose names are "0", "1" and so on."""
    with subscope(name, Counter()):
        yield


def unique(name: str | None = None) -> AbstractContextManager[None]:
    """Open a scope with the prefix `name`, whose names are random UUIDs."""
    return subscope(name, Fresh())


def subscope_named(name: str) -> AbstractContextManager[None]:
    """Open `unique(name)`."""
    return unique(checked("name", name))


@contextmanager
def named(name: str) -> Iterator[None]:
    """Open a scope without a prefix, which gives `name` once and then raises ValueError."""
    with subscope(None, Once(name)):
        yield


@contextmanager
def subscope_next_name() -> Iterator[None]:
    """Draw a name, and open `unique` with it."""
    with unique(get_next_name()):
        yield


def get_next_name() -> str:
    """Draw a name from the innermost scope."""
    if not stack.scopes:
        raise ValueError("no scope is open to draw a name from: use `with layers.sequential():`")
    return checked("the namer's result", stack.scopes[-1].namer())


def get_name_prefixed(name: str | None = None) -> str:
    """Join the prefixes of the open scopes, outermost first, and then `name`, with dots."""
    prefixes = [scope.prefix for scope in stack.scopes if scope.prefix is not None]
    return ".".join(prefixes if name is None else [*prefixes, checked("name", name)])


def get_next_name_prefixed() -> str:
    """Draw a name, and put the prefixes before it."""
    return get_name_prefixed(get_next_name())


def next_op_name() -> str:
    """An op has no parameters to be found by name, so it can do without a scope."""
    return get_next_name_prefixed() if stack.scopes else Fresh()()


def dump_current_scope() -> str:
    """Describe the open scopes' prefixes and namers, innermost first, without drawing."""
    return str([tuple(scope) for scope in reversed(stack.scopes)])
