"""JMAN, its ablations and the baselines of its poster."""
