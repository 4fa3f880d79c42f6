"""The taichi-phys command."""
