"""The model directory: its files, metadata, stored keys and migrations."""
