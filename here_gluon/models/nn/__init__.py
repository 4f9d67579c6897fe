"""Layers, static graphs and their execution, shared by all models."""
