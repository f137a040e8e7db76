"""Renderers of a Table, one for each file format."""
