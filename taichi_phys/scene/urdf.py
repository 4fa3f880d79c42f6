"""Loading a skeleton from a URDF file."""

import re
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from taichi_phys import checks
from taichi_phys.errors import SceneError, warn
from taichi_phys.files import PathLike, as_path, read_bytes
from taichi_phys.geometry.formats import Malformed, markup
from taichi_phys.geometry.formats.markup import Element, children
from taichi_phys.scene import limits
from taichi_phys.scene.link import Link
from taichi_phys.scene.skeleton import Skeleton
from taichi_phys.scene.urdf_joints import hold_idle_mimics, steps_of
from taichi_phys.scene.urdf_paths import Packages
from taichi_phys.scene.urdf_shapes import Shapes
from taichi_phys.scene.urdf_tree import branches, parent_of
from taichi_phys.scene.urdf_xml import Doubts, first, note_misspellings, number, origin, placement

MOST_BYTES = 20_000_000

OTHER_FORMATS = {
    "sdf": "is SDFormat, not URDF. Give the URDF that it was made from, or convert it.",
    "mujoco": "is MJCF, not URDF. Give the URDF that it was made from, or convert it.",
    "COLLADA": "is a COLLADA mesh, not URDF. Use load_mesh.",
}


def load_urdf(path: PathLike, *, packages: Packages = (), meshes: bool = True) -> Skeleton:
    """Read a robot. Its joints take their places in q depth first, in the file's order.

    A `package://` is looked for round the file and on ROS's paths, after `packages`: the folder of each by
    its name, or folders to search. Meshes that cannot be read get one warning. With `meshes=False` none is
    looked for, which is enough for kinematics.
    """
    if isinstance(path, str) and "</robot>" in path:
        raise SceneError(
            "load_urdf: path is the text of a URDF. Save it in a file, and give that file's path."
        )
    file, doubts = as_path(path), Doubts()
    meshes = checks.checked("load_urdf", "meshes", meshes, checks.flag)
    try:
        robot = _robot(file)
        shapes = Shapes(robot, file, packages, meshes, doubts)
        skeleton = _skeleton(robot, shapes, doubts)
    except (Malformed, checks.Invalid) as problem:
        raise SceneError(f"'{file}' {problem}") from None
    for remark in doubts.remarks() + shapes.remarks():
        warn(f"'{file}': {remark}")
    return skeleton


def _robot(file: Path) -> Element:
    data = read_bytes(file, MOST_BYTES)
    expanded = file.name.removesuffix(file.suffix).removesuffix(".urdf")
    expanded += ".expanded.urdf" if file.suffix.lower() == ".urdf" else ".urdf"
    cure = f"Expand it with 'xacro {file.name} -o {expanded}' (pip install xacro), and load that."
    if ".xacro" in file.suffix.lower():
        raise Malformed(f"is a xacro template. {cure}")
    if not data.strip():
        raise Malformed("is empty. Copy or export it again.")
    if data.startswith(b"version https://git-lfs"):
        raise Malformed("is a Git LFS pointer, not the robot itself. Run 'git lfs pull'.")
    if re.match(rb"\s*<(!doctype )?html", data, re.IGNORECASE):
        raise Malformed("is a web page, not URDF. Download the raw file.")
    robot = markup.parse(data)
    if robot.tag != "robot":
        other = f"is not URDF: it starts with <{robot.tag:.40}>. Give a file that starts with <robot>."
        raise Malformed(OTHER_FORMATS.get(robot.tag, other))
    limits.LINKS.require(len(children(robot, "link")))
    if macro := _first_macro(robot):
        raise Malformed(f"is a xacro template: it has {macro}. {cure}")
    return robot


def _first_macro(robot: Element) -> str | None:
    """Vendors' tags may hold a ${...} of their own, and a mesh's path a $(find ...)."""
    ours = {each for part in children(robot, "link", "joint") for each in part.iter()}
    for element in robot.iter():
        assert isinstance(element, Element)
        if element.tag.startswith("xacro:"):
            return f"<{element.tag:.40}> at line {element.line}"
        for value in element.attrib.values() if element in ours else ():
            if "${" in value or "$(" in value.replace("$(find ", ""):
                return f"{value!r:.60} at line {element.line}"
    return None


def _skeleton(robot: Element, shapes: Shapes, doubts: Doubts) -> Skeleton:
    tree = branches(robot)
    note_misspellings(robot, doubts)
    root = tree[0]
    joints = [joint for _, _, joint in tree if joint is not None]
    on_root = [joint for joint in joints if parent_of(joint) == root.name]
    is_world = len(on_root) == 1 and (root.name == "world" or not len(root.link))
    steps = {joint: steps_of(joint, doubts, holds_base=is_world and joint in on_root) for joint in joints}
    hold_idle_mimics(steps)
    links = []
    try:
        for name, link, joint in tree:
            *before, own = [{}] if joint is None else steps[joint]
            links += [Link(step["joint_name"], **step) for step in before]
            links.append(Link(name, **own, **_inertial(link), **shapes.fields_of(link), density=None))
        return Skeleton(links + _frames(robot, links, doubts), name=robot.get("name"))
    except SceneError as problem:
        raise Malformed(f"cannot be used. {problem}") from None


def _frames(robot: Element, links: list[Link], doubts: Doubts) -> list[Link]:
    """Drake's named places on links. Another vendor's <frame> may mean something else."""
    frames, names = [], {link.name for link in links}
    for frame in children(robot, "frame"):
        name, parent = (frame.get(attribute, "").strip() for attribute in ("name", "link"))
        if name and name not in names and parent in names:
            position, orientation = placement(frame)
            frames.append(Link(name, parent=parent, position=position, orientation=orientation, density=None))
            names.add(name)
        else:
            doubts.add(
                "These frames were passed over: {}. Give each a name of its own, and a link that exists.",
                f"{name!r} at line {frame.line}",
            )
    return frames


def _inertial(link: Element) -> dict[str, Any]:
    inertial = first(link, "inertial")
    if not children(inertial, "mass", "inertia"):
        return {}
    centre, orientation = origin(inertial)
    fields = {"mass": number(first(inertial, "mass"), "value", check=checks.non_negative), "centre": centre}
    if not (moments := first(inertial, "inertia")).attrib:
        return fields
    xx, yy, zz = (number(moments, name) for name in ("ixx", "iyy", "izz"))
    xy, xz, yz = (number(moments, name, 0.0) for name in ("ixy", "ixz", "iyz"))
    turn = Rotation.from_quat(orientation).as_matrix()
    inertia = turn @ np.array([(xx, xy, xz), (xy, yy, yz), (xz, yz, zz)]) @ turn.T
    return fields | {"inertia": (inertia + inertia.T) / 2}
