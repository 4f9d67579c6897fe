"""Runs the jobs of a study, and estimates their time and memory."""
