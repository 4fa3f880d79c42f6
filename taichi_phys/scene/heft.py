"""The masses of links, and of links that are fixed together."""

from collections.abc import Sequence

import numpy as np

from taichi_phys import checks
from taichi_phys.geometry.bulk import Bulk
from taichi_phys.geometry.mesh import Mesh
from taichi_phys.scene.forms import form_of
from taichi_phys.scene.link import Link
from taichi_phys.scene.shapes import Shape, parts_of


def hull_if_mesh(shape: Shape | Mesh) -> str | None:
    """A link's meshes collide as their hulls, as the authors of robot files expect."""
    return "hull" if any(isinstance(part.shape, Mesh) for part in parts_of(shape)) else None


def shape_bulk(link: Link) -> Bulk | None:
    if link.shape is None:
        return None
    return form_of(checks.label(link), link.shape, hull_if_mesh(link.shape)).bulk


def heft_of(link: Link, density: float = 0.0) -> Bulk:
    """Its `volume` holds the mass, so that `bulk.joined` adds masses. `density` serves if it has none."""
    is_told = link.centre is not None and link.inertia is not None
    own = (None if is_told else shape_bulk(link)) or Bulk(0.0, np.zeros(3), np.zeros((3, 3)), 0.0)
    mass = own.volume * (link.density or density) if link.mass is None else link.mass
    spread = own.spread
    if link.inertia is not None and mass:
        spread = (np.trace(link.inertia) / 2 * np.eye(3) - link.inertia) / mass
    return Bulk(mass, own.centre if link.centre is None else np.asarray(link.centre), spread, own.area)


def total_mass(hefts: Sequence[Bulk]) -> float:
    return sum(heft.volume for heft in hefts)
