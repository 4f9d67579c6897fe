"""Corpora: the topic graph, file readers, splits and filtering by root topics."""
