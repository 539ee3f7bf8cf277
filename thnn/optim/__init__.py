"""Torch7's optimisers, called as `method(opfunc, x, config, state)`, and its training records."""

from thnn.optim._adaptive import adadelta, adagrad, adam, adamax, rmsprop, rprop
from thnn.optim._sgd import asgd, nag, sgd

__all__ = ["adadelta", "adagrad", "adam", "adamax", "asgd", "nag", "rmsprop", "rprop", "sgd"]
