"""Export to ONNX. Only `export` needs the `onnx` package."""

from thnn.onnx._export import export

__all__ = ["export"]
