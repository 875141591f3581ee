"""The networks in PyTorch, their weight files and their export to ONNX."""
