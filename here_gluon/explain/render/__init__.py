"""Rendering to terminal text, HTML, SVG, PDF and PNG."""
