"""The models, and their batching and sampling."""
