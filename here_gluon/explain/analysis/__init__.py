"""Measurements of attention over a split: topic dependence, faithfulness, gates and errors."""
