"""Explanations of single predictions, and measurements of attention over a split."""
