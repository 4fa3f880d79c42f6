"""The kinds of piece, and the layout of their tables.

A convex piece is a core, which is an affine image of an entry in `geometry`, rounded by a radius. All boxes
share one cube, and spheres and capsules one line. An entry is a row of counts (corners, faces, edges), and
then the corners; for each face its plane and (first loop row, loop size); each edge as (corner, corner,
face, face); and the corners of each face's loop. For what is not a polyhedron, the corners only bound it.
"""

ROUND, CYLINDER, TRIANGLE, HULL, BOX, GROUND, MESH, HEIGHTFIELD = range(8)
"""Kinds. ROUND is a sphere or a capsule. No piece is a TRIANGLE, but each of the last two has many."""

MAP, SIZE, ROWS = 0, 3, 4
"""A piece's rows in `table`.

MAP   three rows of (matrix | translation), from its entry to its body's axes, about the centre of mass
SIZE  its rounding radius; its size, which tolerances follow; its reach from the centre of mass; and the
      first piece of the next body
"""

BODY, KIND, ENTRY, HEIGHTS = range(4)
"""A piece's `ids`. The rows of a mesh or a heightfield (triangle_sets.py) follow its entry of 8 corners."""

AFTER_BOUNDS = 9
