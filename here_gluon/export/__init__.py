"""Writes a trained HERE model as NumPy arrays or as an ONNX tagger."""
