"""Modules that are made of modules."""

from thnn.nn._containers._branching import *
from thnn.nn._containers._composite import *
from thnn.nn._containers._container import *
from thnn.nn._containers._contrast import *
from thnn.nn._containers._convert import *
from thnn.nn._containers._decorator import *
from thnn.nn._containers._graph import *
from thnn.nn._containers._reparametrized import *
