"""What other packages may use of ONNX files: their contents, before they become a model."""

from thnn.onnx._import._model import model_of, read_network
from thnn.onnx._import._network import Network, Port

__all__ = ["Network", "Port", "model_of", "read_network"]
