"""Derivatives of any order of functions written with `thnn.ops` and Python's operators."""

from thnn import _public
from thnn.autograd._check import gradcheck
from thnn.autograd._custom import define_op
from thnn.autograd._gradient import grad, jvp, value_and_grad, vjp

__all__ = ["define_op", "grad", "gradcheck", "jvp", "value_and_grad", "vjp"]

_public.publish(__name__)
