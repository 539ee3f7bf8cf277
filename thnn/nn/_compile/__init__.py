"""Models turned into graphs of ops."""

from thnn.nn._compile import _rules as _rules
from thnn.nn._compile._compiled import *
from thnn.nn._compile._freeze import *
