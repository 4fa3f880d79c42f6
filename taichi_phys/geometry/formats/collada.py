"""COLLADA: the faces of the scene, in metres, where its nodes put them."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote
from xml.etree.ElementTree import Element

import numpy as np
from scipy.spatial.transform import Rotation

from taichi_phys.arrays import Array, Floats, Ints, runs_of, unit
from taichi_phys.geometry.formats import Malformed, decoded, markup
from taichi_phys.geometry.polygons import Polygons, triangulate

Color = tuple[float, ...] | None
FACES = "triangles", "polylist", "polygons", "trifans", "tristrips"
MOST_NODES, MOST_CORNERS = 50_000, 100_000_000
"""Nodes may use each other, so a small file can ask for a scene without end."""


class Patch(NamedTuple):
    """Triangles of one material, each with its own three corners."""

    corners: Floats
    uvs: Floats | None
    color: Color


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
    except (LookupError, ValueError, OverflowError, MemoryError) as error:
        raise Malformed(f"is damaged ({' '.join(str(error).split()):.80}). Export it again.") from None
    if not patches:
        raise Malformed("has no faces in its scene. Export a mesh.")
    return patches


def _joined(patches: list[Patch]) -> tuple[Floats, Polygons]:
    vertices, uvs = np.concatenate([patch.corners for patch in patches]), None
    if any(patch.uvs is not None for patch in patches):
        uvs = np.concatenate([np.zeros((len(at), 2)) if own is None else own for at, own, _ in patches])
    return vertices, Polygons(np.full(len(vertices) // 3, 3), np.arange(len(vertices)), uvs)


class _Document:
    def __init__(self, root: Element) -> None:
        self._root = root
        # Some exporters give one id to things of different kinds.
        self._by_id = {(each.tag, each.get("id")): each for each in root.iter() if "id" in each.attrib}
        self._tables: dict[Element, Floats] = {}

    def patches(self) -> Iterator[Patch]:
        count = 0
        for instance, transform in self._instances():
            bound = {each.get("symbol"): each.get("target") for each in instance.iter("instance_material")}
            mesh, transform = self._mesh(instance, transform)
            for faces in markup.children(mesh, *FACES):
                if not any((indices.text or "").strip() for indices in faces.iter("p")):
                    continue
                points, uvs = self._triangles(faces, mirrored=np.linalg.det(transform) < 0)
                if (count := count + len(points)) > MOST_CORNERS:
                    raise Malformed(f"has over {MOST_CORNERS // 3:,} triangles. Export a simpler mesh.")
                # Not a matrix product, whose rounding may differ between equal rows and spoil the weld.
                placed = sum(points[:, [axis]] * transform[:3, axis] for axis in range(3)) + transform[:3, 3]
                yield Patch(placed, uvs, self._color(bound.get(faces.get("material"))))

    def _instances(self) -> Iterator[tuple[Element, Floats]]:
        """Each use of a mesh, and its transform."""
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
        pending = [(scene, np.diag([metres, metres, metres, 1])) for scene in scenes]
        for _ in range(MOST_NODES):
            if not pending:
                return
            node, transform = pending.pop()
            for step in markup.children(node, "matrix", "translate", "rotate", "scale"):
                transform = transform @ _transform(step)
            for instance in markup.children(node, "instance_geometry", "instance_controller"):
                yield instance, transform
            used = [self._named("node", each.get("url")) for each in node.findall("instance_node")]
            pending += [(child, transform) for child in reversed(node.findall("node") + used)]
        raise Malformed(f"has a node that holds itself, or over {MOST_NODES:,} nodes. Export one mesh.")

    def _mesh(self, instance: Element, transform: Floats) -> tuple[Element, Floats]:
        """A skinned mesh is taken in its bind pose. A curve has no faces."""
        address = instance.get("url")
        if instance.tag == "instance_controller":
            controller = self._named("controller", address)[0]
            address = controller.get("source")
            for binding in controller.findall("bind_shape_matrix"):
                transform = transform @ _transform(binding)
        geometry = self._named("geometry", address)
        return next(geometry.iter("mesh"), geometry), transform

    def _triangles(self, faces: Element, mirrored: bool) -> tuple[Floats, Floats | None]:
        """The position and the texture coordinates of each triangle's corners."""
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
        triangles = triangulate(points, Polygons(sizes, np.arange(len(points))))
        corners = (triangles[:, ::-1] if mirrored else triangles).ravel()
        return points[corners], values("TEXCOORD", 2)[corners] if "TEXCOORD" in sources else None

    def _table(self, source: Element) -> Floats:
        if source not in self._tables:
            layout = next((each.attrib for each in source.iter("accessor")), {})
            numbers = _numbers(source.findtext("float_array"), float)[int(layout.get("offset", 0)) :]
            self._tables[source] = numbers.reshape(-1, int(layout.get("stride", 3)))
        return self._tables[source]

    def _color(self, address: str | None) -> Color:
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
    if sizes.sum() != len(rows) or sizes.min() < 3:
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
