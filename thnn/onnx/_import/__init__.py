"""From ONNX files to frozen models."""
