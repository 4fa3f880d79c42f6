"""Descriptors: checked, immutable values that say what a world holds."""
