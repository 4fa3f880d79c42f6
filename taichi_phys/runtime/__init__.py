"""Taichi start-up, device memory, the launch recorder and the constraint sweep."""
