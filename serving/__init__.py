"""Bulk tagging, ONNX exports and the demo."""
