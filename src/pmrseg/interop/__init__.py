"""Models for other tools (ONNX and bioimage.io), and plain PyTorch weights from them."""
