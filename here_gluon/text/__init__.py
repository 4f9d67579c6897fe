"""Segmentation, vocabularies, n-grams and word vectors."""
