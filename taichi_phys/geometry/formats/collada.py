"""COLLADA: the faces of the scene, in metres, where its nodes put them."""

import functools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote
from xml.etree.ElementTree import Element

import numpy as np
from scipy.spatial.transform import Rotation

from taichi_phys.arrays import Array, Floats, Ints, runs_of, unit
from taichi_phys.geometry import limits
from taichi_phys.geometry.formats import Malformed, decoded, markup, transformed, triangle_soup
from taichi_phys.geometry.polygons import Polygons, triangulate

Color = tuple[float, ...] | None
FACES = "triangles", "polylist", "polygons", "trifans", "tristrips"


class Patch(NamedTuple):
    """Triangles of one material, each with its own three corners."""

    corners: Floats
    uvs: Floats | None
    color: Color


class Node(NamedTuple):
    transform: Floats
    parts: list[tuple[Patch, Floats]]
    """Each with a transform of its own."""
    children: list[Element]


def read(data: bytes, path: Path) -> tuple[Floats, Polygons]:
    return _joined(_patches(data))


def read_by_color(data: bytes, path: Path) -> dict[Color, tuple[Floats, Polygons]]:
    groups: dict[Color, list[Patch]] = {}
    for patch in _patches(data):
        groups.setdefault(patch.color, []).append(patch)
    return {color: _joined(patches) for color, patches in groups.items()}


def up_axis(data: bytes) -> str:
    declared = re.search(r"<up_axis>\s*([XYZ])_UP", decoded(data))
    return declared[1].lower() if declared else "y"


def _patches(data: bytes) -> list[Patch]:
    root = markup.parse(data)
    if root.tag != "COLLADA":
        raise Malformed(f"is not COLLADA: it starts with <{root.tag:.40}>. Export it again.")
    try:
        patches = list(_Document(root).patches())
    except (LookupError, ValueError, OverflowError) as error:
        raise Malformed(f"is damaged ({' '.join(str(error).split()):.80}). Export it again.") from None
    if not patches:
        raise Malformed("has no faces in its scene. Export a mesh.")
    return patches


def _joined(patches: list[Patch]) -> tuple[Floats, Polygons]:
    return triangle_soup([(patch.corners, patch.uvs) for patch in patches])


class _Document:
    def __init__(self, root: Element) -> None:
        self._root = root
        # Some exporters give one id to things of different kinds.
        self._by_id = {(each.tag, each.get("id")): each for each in root.iter() if "id" in each.attrib}
        # What a file uses many times is read once.
        self._node, self._color = functools.cache(self._read_node), functools.cache(self._read_color)
        self._triangles = functools.cache(self._read_triangles)
        self._table = functools.cache(self._read_table)

    def patches(self) -> Iterator[Patch]:
        parts = self._placed_parts()
        limits.TRIANGLES.require(sum(len(patch.corners) for patch, _ in parts) // 3)
        for (points, uvs, color), transform in parts:
            order = np.arange(len(points)).reshape(-1, 3)[:, :: -1 if np.linalg.det(transform) < 0 else 1]
            placed = transformed(points[order.ravel()], transform)
            yield Patch(placed, None if uvs is None else uvs[order.ravel()], color)

    def _placed_parts(self) -> list[tuple[Patch, Floats]]:
        """Each use of a patch, and its transform."""
        size = self._root.find("asset/unit")
        metres = 1.0 if size is None else float(size.get("meter", "1").replace(",", "."))
        if not metres > 0:
            raise Malformed(f"has a unit of {metres:g} m. Export it again.")
        chosen = self._root.find("scene/instance_visual_scene")
        scenes = (
            self._root.findall("*/visual_scene")[:1]
            if chosen is None
            else [self._named("visual_scene", chosen.get("url"))]
        )
        pending = [(scene, np.diag([metres, metres, metres, 1]), 0) for scene in scenes]
        parts, count, lineage = list[tuple[Patch, Floats]](), 0, dict[Element, None]()
        while pending:
            element, parent, depth = pending.pop()
            while len(lineage) > depth:
                lineage.popitem()
            if element in lineage:
                raise Malformed("has a node that holds itself. Export it again.")
            lineage[element], node = None, self._node(element)
            limits.PLACEMENTS.require(count := count + len(node.parts) + len(node.children))
            transform = parent @ node.transform
            parts += [(patch, transform @ own) for patch, own in node.parts]
            pending += [(child, transform, depth + 1) for child in reversed(node.children)]
        return parts

    def _read_node(self, node: Element) -> Node:
        transform, parts = np.eye(4), []
        for step in markup.children(node, "matrix", "translate", "rotate", "scale"):
            transform = transform @ _transform(step)
        for instance in markup.children(node, "instance_geometry", "instance_controller"):
            bound = {each.get("symbol"): each.get("target") for each in instance.iter("instance_material")}
            mesh, binding = self._mesh(instance)
            for faces in markup.children(mesh, *FACES):
                if triangles := self._triangles(faces):
                    (points, uvs), color = triangles, self._color(bound.get(faces.get("material")))
                    parts.append((Patch(points, uvs, color), binding))
            limits.PLACEMENTS.require(len(parts))
        used = [self._named("node", each.get("url")) for each in node.findall("instance_node")]
        return Node(transform, parts, node.findall("node") + used)

    def _mesh(self, instance: Element) -> tuple[Element, Floats]:
        """A skinned mesh is taken in its bind pose. A curve has no faces."""
        address, transform = instance.get("url"), np.eye(4)
        if instance.tag == "instance_controller":
            controller = self._named("controller", address)[0]
            address = controller.get("source")
            for binding in controller.findall("bind_shape_matrix"):
                transform = transform @ _transform(binding)
        geometry = self._named("geometry", address)
        return next(geometry.iter("mesh"), geometry), transform

    def _read_triangles(self, faces: Element) -> tuple[Floats, Floats | None] | None:
        """The position and the texture coordinates of each triangle's corners, if there are any."""
        if not any((indices.text or "").strip() for indices in faces.iter("p")):
            return None
        if faces.find("ph") is not None:
            raise Malformed("has a polygon with a hole. Export it as triangles.")
        inputs = [(int(each.get("offset", 0)), each) for each in faces.findall("input")]
        width = 1 + max(offset for offset, _ in inputs)
        runs = [_numbers(indices.text, int).reshape(-1, width) for indices in faces.findall("p")]
        rows, sizes = _polygons(faces, runs)
        for offset, each in list(inputs):
            if each.get("semantic") == "VERTEX":
                shared = self._named("vertices", each.get("source")).findall("input")
                inputs += [(offset, inner) for inner in shared]
        sources = {each.get("semantic"): (offset, each.get("source")) for offset, each in reversed(inputs)}

        def values(semantic: str, count: int) -> Floats:
            offset, address = sources[semantic]
            table, indices = self._table(self._named("source", address)), rows[:, offset]
            if len(unknown := indices[(indices < 0) | (indices >= len(table))]):
                raise Malformed(
                    f"has a face that uses row {unknown[0]} of {address!r:.80}, "
                    f"which holds {len(table)}. Export it again."
                )
            return table[indices][:, range(count)]

        points = values("POSITION", 3)
        corners = triangulate(points, Polygons(sizes, np.arange(len(points)))).ravel()
        return points[corners], values("TEXCOORD", 2)[corners] if "TEXCOORD" in sources else None

    def _read_table(self, source: Element) -> Floats:
        layout = next((each.attrib for each in source.iter("accessor")), {})
        numbers = _numbers(source.findtext("float_array"), float)[int(layout.get("offset", 0)) :]
        return numbers.reshape(-1, int(layout.get("stride", 3)))

    def _read_color(self, address: str | None) -> Color:
        """A material's diffuse colour, unless that is a texture, or the material is missing."""
        try:
            effect = self._named("effect", self._named("material", address)[0].get("url"))
        except (Malformed, IndexError):
            return None
        parts = _numbers(effect.findtext(".//diffuse/color"), float)[:3]
        return tuple(parts.clip(0, 1).tolist()) if np.isfinite(parts).sum() == 3 else None

    def _named(self, tag: str, address: str | None) -> Element:
        name = (address or "").removeprefix("#")
        for key in (tag, name), (tag, unquote(name)):
            if key in self._by_id:
                return self._by_id[key]
        raise Malformed(f"uses the <{tag}> {name!r:.80}, but does not hold it. Export it as one file.")


def _numbers(text: str | None, kind: type) -> Array:
    """Some exporters write their country's decimal comma."""
    return np.array((text or "").replace(",", ".").split(), kind)


def _polygons(faces: Element, runs: list[Ints]) -> tuple[Ints, Ints]:
    """A row of indices for each corner, and how many corners each polygon has."""
    rows, sizes = np.concatenate(runs), np.array([len(run) for run in runs])
    if faces.tag in ("trifans", "tristrips"):
        run, step = runs_of(sizes - 2)
        turn = step % 2
        fan, strip = [0 * step, step + 1, step + 2], [step, step + 1 + turn, step + 2 - turn]
        corners = (sizes.cumsum() - sizes)[run] + (fan if faces.tag == "trifans" else strip)
        return rows[corners.T.ravel()], np.full(len(run), 3)
    if faces.tag == "triangles":
        sizes = np.full(len(rows) // 3, 3)
    elif faces.tag == "polylist":
        sizes = _numbers(faces.findtext("vcount"), int)
    if sizes.sum() != len(rows) or not 3 <= sizes.min() <= sizes.max() <= len(rows):
        raise Malformed(
            f"has <{faces.tag}> whose {len(rows):,} corners make no whole faces. Export it again."
        )
    return rows, sizes


def _transform(step: Element) -> Floats:
    numbers, transform = _numbers(step.text, float), np.eye(4)
    if step.tag == "translate":
        transform[:3, 3] = numbers.reshape(3)
    elif step.tag == "scale":
        transform[:3, :3] *= numbers.reshape(3)
    elif step.tag == "rotate":
        transform[:3, :3] = Rotation.from_rotvec(unit(numbers[:3]) * numbers[3], degrees=True).as_matrix()
    else:
        transform = numbers.reshape(4, 4)
    return transform
