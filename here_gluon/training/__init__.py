"""The training loop, checkpoints and whole runs."""
