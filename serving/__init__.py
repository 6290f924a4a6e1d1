"""The server, the demo and ONNX exports."""
