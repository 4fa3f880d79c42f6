"""What a URDF's links collide as, and look like."""

from pathlib import Path
from typing import Any

import numpy as np

from taichi_phys import checks
from taichi_phys.errors import SceneError
from taichi_phys.geometry.formats.collada import Color
from taichi_phys.geometry.formats.markup import Element, children
from taichi_phys.geometry.load import load_robot_mesh
from taichi_phys.geometry.mesh import Mesh
from taichi_phys.scene.shapes import Box, Capsule, Compound, Cylinder, Shape, Sphere, shape_or_mesh
from taichi_phys.scene.urdf_paths import Finder, Packages
from taichi_phys.scene.urdf_xml import Doubts, first, listed, number, numbers, origin

Colored = tuple[Shape | Mesh, Color]
ROUND = {"cylinder": Cylinder, "capsule": Capsule, "drake:capsule": Capsule}


class Shapes:
    """Reads each mesh once, and keeps count of those that fail."""

    def __init__(self, robot: Element, file: Path, packages: Packages, meshes: bool, doubts: Doubts) -> None:
        addresses = [mesh.get("filename", "") for mesh in robot.iterfind("link/*/geometry/mesh")]
        self._finder, self._wants_meshes, self._doubts = Finder(file, packages, addresses), meshes, doubts
        materials = [*robot.iterfind("link/visual/material"), *robot.iterfind("material")]
        self._materials = {
            each.get("name"): each for each in materials if each.get("name") and children(each, "color")
        }
        self._meshes: dict[tuple[str, tuple[float, ...], bool], list[Colored]] = {}
        self._missing: list[str] = []
        self._unreadable: list[str] = []

    def fields_of(self, link: Element) -> dict[str, Any]:
        solids = [
            (shape, *origin(each)) for each in children(link, "collision") for shape, _ in self._parts(each)
        ]
        visuals: list[Colored] = []
        colors = [self._color(visual) for visual in children(link, "visual")]
        for visual, color in zip(children(link, "visual"), colors, strict=True):
            # A mesh's own colours come first, as in RViz.
            visuals += [
                (_placed([(shape, *origin(visual))]), own or color) for shape, own in self._parts(visual)
            ]
        return {
            "shape": _placed(solids) if solids else None,
            "visuals": visuals,
            "color": next(filter(None, colors), None),
        }

    def remarks(self) -> list[str]:
        """One at the most."""
        sentences = list(dict.fromkeys(self._unreadable))
        if self._missing:
            cure = "Put them in place, or give packages={'name': 'folder'}."
            sentences.insert(0, f"Not found: {listed(self._missing)}. {cure}")
        start = "Some of its meshes were left out, which does not affect kinematics."
        return [" ".join([start, *sentences, "To do without them, give meshes=False."])] if sentences else []

    def _parts(self, holder: Element) -> list[Colored]:
        geometry = first(holder, "geometry")
        for form in children(geometry, "mesh", "box", "sphere", *ROUND):
            if form.tag == "mesh":
                return self._mesh(form, by_color=holder.tag == "visual")
            if shape := _primitive(form):
                return [(shape, None)]
        self._doubts.add(
            "These shapes are of no size or of an unknown kind, and were left out: {}. "
            "Give a box, sphere, cylinder, capsule or mesh.",
            f"<{next((form.tag for form in geometry), geometry.tag)}> at line {geometry.line}",
        )
        return []

    def _mesh(self, form: Element, by_color: bool) -> list[Colored]:
        key = address, scale, _ = (
            form.get("filename", ""),
            numbers(form, "scale", (1, 1, 1), _scale),
            by_color,
        )
        if self._wants_meshes and key not in self._meshes:
            self._meshes[key] = []
            if not (file := self._finder.find(address)):
                self._missing.append(repr(address))
                return []
            try:
                self._meshes[key] = _with_area(file, load_robot_mesh(file, scale, by_color=by_color))
            except SceneError as problem:
                self._unreadable.append(str(problem))
        return self._meshes.get(key, [])

    def _color(self, visual: Element) -> Color:
        material = first(visual, "material")
        colors = children(material, "color") or children(
            self._materials.get(material.get("name"), material), "color"
        )
        if not colors or not colors[0].get("rgba"):
            return None
        parts = numbers(colors[0], "rgba", check=lambda values: checks.vector(values[:3]))
        if min(parts) >= 0 and max(parts) <= 1:
            return parts
        self._doubts.add("These colours were left out: {}. Give rgba from 0 to 1.", f"line {colors[0].line}")
        return None


def _primitive(form: Element) -> Shape | None:
    """None if it has no size, which is how some authors write a link with no shape."""
    if form.tag == "box":
        size = numbers(form, "size", check=checks.several(3, checks.non_negative))
        return Box(size) if all(size) else None
    radius = number(form, "radius", check=checks.non_negative)
    if form.tag == "sphere":
        return Sphere(radius) if radius else None
    length, kind = number(form, "length", check=checks.non_negative), ROUND[form.tag]
    return kind(radius, length) if radius and (length or kind is Capsule) else None


def _scale(values: list[float]) -> tuple[float, ...]:
    return checks.vector(values[:1] * 3 if len(set(values)) == 1 else values)


def _with_area(file: Path, parts: list[tuple[Mesh, Color]]) -> list[Colored]:
    kept: list[Colored] = []
    for mesh, color in parts:
        try:
            kept.append((shape_or_mesh(mesh), color))
        except checks.Invalid:
            continue
    if not kept:
        raise SceneError(f"'{file}' has no face with any area. Export it again.")
    return kept


def _placed(parts: list[tuple[Shape | Mesh, tuple[float, ...], tuple[float, ...]]]) -> Shape | Mesh:
    shape, position, orientation = parts[0]
    return Compound(parts) if len(parts) > 1 or np.any([*position, *orientation[:3]]) else shape
