"""Checks of the baselines."""
