"""Readers for formats with a fixed structure: vocabularies, public dumps and labelled lines."""
