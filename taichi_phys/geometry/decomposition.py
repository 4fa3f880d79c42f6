"""Cutting a concave mesh into convex parts, with CoACD (Wei 2022). That takes seconds, so it is cached."""

import contextlib
import hashlib
import os
import sys
import zipfile
from pathlib import Path

import numpy as np

from taichi_phys.arrays import Floats, Ints
from taichi_phys.checks import Invalid
from taichi_phys.errors import SceneError
from taichi_phys.files import replacing
from taichi_phys.geometry import topology
from taichi_phys.geometry.hull import Hull, hull_of
from taichi_phys.geometry.surface import Surface

CONCAVITY = 0.08
"""How far a part's hull may stand off the mesh, where the mesh's longest side is 2."""

SEARCH = {"mcts_nodes": 10, "mcts_iterations": 60, "mcts_max_depth": 2, "seed": 0}


def convex_parts(surface: Surface) -> list[Hull]:
    vertices, triangles = surface.points, surface.triangles
    settings = repr((CONCAVITY, SEARCH)).encode()
    key = hashlib.sha256(vertices.tobytes() + triangles.astype(np.int64).tobytes() + settings).hexdigest()
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    path = home / "taichi_phys" / "parts" / f"{key[:32]}.npz"
    try:
        with np.load(path, allow_pickle=False) as archive:
            parts = [archive[name] for name in archive.files]
    except (OSError, ValueError, EOFError, zipfile.BadZipFile):
        parts = _cut(vertices, triangles)
        with contextlib.suppress(OSError, SceneError):  # a cache that cannot be written costs only time
            _store(path, parts)
    hulls = []
    for part in parts:
        with contextlib.suppress(Invalid):  # a flat offcut holds nothing
            hulls.append(hull_of(part))
    return hulls


def _cut(vertices: Floats, triangles: Ints) -> list[Floats]:
    try:
        import coacd
    except ImportError:
        raise Invalid("'parts' needs an extra. Run: pip install 'taichi-phys[parts]'") from None
    print("Cutting a mesh into convex parts. They are cached for the next run.", file=sys.stderr, flush=True)
    coacd.set_log_level("off")
    mesh = coacd.Mesh(vertices, topology.wound_outwards(vertices, triangles))
    return [np.asarray(points, float) for points, _ in coacd.run_coacd(mesh, threshold=CONCAVITY, **SEARCH)]


def _store(path: Path, parts: list[Floats]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as file:
        np.savez(file, *parts)
