"""A draw list, and the two renderers that draw it."""
