"""The most that a mesh, and a mesh file, may hold. docs/limits.md lists every limit."""

from taichi_phys.checks import Limit

VERTICES = Limit(20_000_000, "vertices", "a mesh", "Use a coarser one.")
TRIANGLES = Limit(40_000_000, "triangles", "a mesh", "Use a coarser one.")
TETS = Limit(20_000_000, "tets", "a mesh", "Use a coarser one.")
FILLED_TETS = Limit(500_000, "tets", "a filled mesh", "Use fewer cells.")

CONCAVE_CORNERS = Limit(10_000, "corners", "a concave polygon", "Cut it into triangles first.")
"""Cutting one takes a time that grows with their square."""

PLACEMENTS = Limit(100_000, "nodes and parts", "a file's scene", "Export it as one mesh.")
"""Each use counts. Nodes may use each other, so a small file can ask for a scene without end."""

UNPACKED_NUMBERS = Limit(200_000_000, "numbers", "a VTU file", "Use a coarser mesh.")
