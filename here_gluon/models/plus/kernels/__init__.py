"""Compiled loops. SciPy's sparse products allocate per column, and hashed terms have millions of columns."""
