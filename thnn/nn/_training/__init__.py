"""The trainer, and checks of gradients."""

from thnn.nn._training._jacobian import *
from thnn.nn._training._trainer import *
