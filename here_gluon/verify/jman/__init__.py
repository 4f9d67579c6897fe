"""Checks of the JMAN family."""
