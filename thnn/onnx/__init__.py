"""Export to ONNX. Only `export` needs the `onnx` package."""

from thnn import _public
from thnn.onnx._export import export

__all__ = ["export"]

_public.publish(__name__)
