"""The most that a scene and its objects may hold. docs/limits.md lists every limit.

Those of a whole scene keep the kernels' indices within 32 bits, which allow 2²⁶ constraints of a kind,
2²⁶ triangles that meet cloth, and 2²⁴ pairs of bodies in contact.
"""

from taichi_phys.checks import Limit

POINTS = Limit(10_000_000, "vertices", "a scene's cloth, ropes and soft bodies", "Use coarser ones.")
TETS = Limit(20_000_000, "tets", "a scene", "Use coarser soft bodies.")
TRIANGLES = Limit(
    40_000_000, "triangles", "a scene with cloth, ropes or soft bodies", "Use coarser meshes or terrain."
)
PARTICLES = Limit(20_000_000, "particles", "a scene", "Use fewer and larger ones.")
SPRINGS = Limit(50_000_000, "springs", "a scene", "Use fewer.")
SHAPES = Limit(1_000_000, "shapes", "a scene's bodies", "Use fewer, or Grains for small balls.")

SWEEPS = Limit(1_000_000, "sweeps", "a frame", "Use fewer, and a shorter dt.")
"""Substeps times iterations. Each is a recorded launch."""

SITES = Limit(
    100_000_000, "sites", "a shape's box", "Use a wider one, and check that the shape is in metres."
)
HEIGHTS = Limit(4097, "points", "a side of a heightfield", "Take every second one.")
LINKS = Limit(5000, "links", "a skeleton", "Split it up, or use a Rope for a cable.")
