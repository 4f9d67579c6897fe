"""The baselines of HERE's paper, and the n-gram match."""
