"""Checks of the models against float64 transcriptions of the papers' equations."""
