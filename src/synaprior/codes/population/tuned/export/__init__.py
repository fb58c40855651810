"""Tuned cells as programs for ONNX, which work out their own input from the given values."""
