"""Measures what accuracy costs in one scene, and advises a solver. `study.py` has the order."""
