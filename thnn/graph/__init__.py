"""Graphs of ops with fixed shapes, compiled to programs."""

from thnn import _public
from thnn.graph._program import Program, compile

__all__ = ["Program", "compile"]

_public.publish(__name__)
