"""Torch7's optimisers. Each is called as `method(opfunc, x, config, state)` and takes one step."""

from thnn.optim._sgd import sgd

__all__ = ["sgd"]
