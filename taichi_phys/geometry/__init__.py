"""Meshes, their files and their topology, in NumPy."""
