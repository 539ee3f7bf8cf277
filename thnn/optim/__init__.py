"""Torch7's optimisers, called as `method(opfunc, x, config, state)`, and its training records."""

from thnn import _public
from thnn.optim._adaptive import adadelta, adagrad, adam, adamax, adamw, rmsprop, rprop
from thnn.optim._checkgrad import checkgrad
from thnn.optim._confusion import ConfusionMatrix
from thnn.optim._conjugate import cg
from thnn.optim._evolution import cmaes, de
from thnn.optim._fista import FistaLS
from thnn.optim._lbfgs import lbfgs
from thnn.optim._logger import Logger
from thnn.optim._sgd import asgd, nag, sgd
from thnn.optim._wolfe import lswolfe

__all__ = [
    "ConfusionMatrix",
    "FistaLS",
    "Logger",
    "adadelta",
    "adagrad",
    "adam",
    "adamax",
    "adamw",
    "asgd",
    "cg",
    "checkgrad",
    "cmaes",
    "de",
    "lbfgs",
    "lswolfe",
    "nag",
    "rmsprop",
    "rprop",
    "sgd",
]

_public.publish(__name__)
