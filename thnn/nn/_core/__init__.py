"""The protocol of modules, and the bases that layers are written on."""

from thnn.nn._core._module import *
from thnn.nn._core._node import *
