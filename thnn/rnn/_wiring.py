"""Short names for the containers that cells are wired from."""

import functools
from typing import Any

from thnn import nn


def filled(container: type[nn.Container], *modules: nn.Module) -> nn.Container:
    return functools.reduce(container.add, modules, container())


chain = functools.partial(filled, nn.Sequential)
fan = functools.partial(filled, nn.ConcatTable)
side_by_side = functools.partial(filled, nn.ParallelTable)


def item(index: int, *then: nn.Module) -> nn.Module:
    """Pick from the input list, and pass that through further modules."""
    return chain(nn.SelectTable(index), *then) if then else nn.SelectTable(index)


def plus(*terms: nn.Module) -> nn.Module:
    return chain(fan(*terms), nn.CAddTable())


def times(*factors: nn.Module) -> nn.Module:
    return chain(fan(*factors), nn.CMulTable())


def part(*path: int) -> Any:
    """Return a property that is the module reached by these positions in `modules`."""
    return property(lambda self: functools.reduce(lambda m, i: m.modules[i], path, self))
