"""A URDF's joints, as the fields of links."""

import math
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from taichi_phys import checks
from taichi_phys.arrays import unit
from taichi_phys.errors import suggestion
from taichi_phys.geometry.formats.markup import Element, children
from taichi_phys.scene.urdf_tree import parent_of
from taichi_phys.scene.urdf_xml import Doubts, fault, first, number, numbers, origin, text

Fields = dict[str, Any]
X, Y, Z = (1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0)
TYPES = "revolute", "continuous", "prismatic", "fixed", "floating", "planar", "ball", "spherical", "universal"

BOUNDLESS = 1e9
"""Exporters write 1e16, or the largest float, for a limit that is not there."""


def steps_of(joint: Element, doubts: Doubts, *, holds_base: bool) -> list[Fields]:
    """The last is for the child. A joint with several axes needs a link before it for each of the others."""
    name, kind = text(joint, "name"), text(joint, "type")
    if kind not in TYPES:
        raise fault(joint, f"joint {name!r} cannot be of the type {kind!r}. {suggestion(kind, TYPES)}")
    if kind == "floating" and holds_base:
        doubts.add(
            "The floating joint {} is no part of q. Give Robot(fixed_base=False) to free the base.",
            repr(name),
        )
        kind = "fixed"
    if kind in ("revolute", "continuous", "prismatic"):
        steps = {"": _single(joint, kind, doubts) | _drive(joint)}
    elif kind == "fixed":
        steps = {"": {}}
    elif mimics := children(joint, "mimic"):
        raise fault(mimics[0], f"joint {name!r} is {kind}, and so cannot mimic another. Remove the <mimic>.")
    else:
        steps = {ending: step | _drive(joint) for ending, step in _several(joint, kind, doubts).items()}
    fields = [step | {"joint_name": name + ending} for ending, step in steps.items()]
    position, orientation = origin(joint)
    fields[0] |= {"parent": parent_of(joint), "position": position, "orientation": orientation}
    return fields


def hold_idle_mimics(steps: dict[Element, list[Fields]]) -> None:
    """A gripper is often locked by fixing its leading joint. Those that mimic it then stay where they are."""
    held, followers = [], dict[str, list[Fields]]()
    for *_, step in steps.values():
        if "mimic" in step:
            followers.setdefault(step["mimic"][0], []).append(step)
        elif "joint" not in step:
            held.append((step["joint_name"], 0.0))
    while held:
        leader, value = held.pop()
        for step in followers.get(leader, []):
            _, multiplier, offset = step.pop("mimic")
            own, turn = multiplier * value + offset, Rotation.from_quat(step["orientation"])
            move = own * np.array(step.pop("axis"))
            if step.pop("joint") == "prismatic":
                step["position"] += turn.apply(move)
            else:
                step["orientation"] = (turn * Rotation.from_rotvec(move)).as_quat()
            del step["max_speed"], step["max_force"], step["damping"]
            held.append((step["joint_name"], own))


def _single(joint: Element, kind: str, doubts: Doubts) -> Fields:
    fields: Fields = {"axis": numbers(first(joint, "axis"), "xyz", X, checks.direction)}
    if mimics := children(joint, "mimic"):  # it follows even where its own limits forbid, as in ROS
        mimic = mimics[0]
        fields["mimic"] = text(mimic, "joint"), number(mimic, "multiplier", 1.0), number(mimic, "offset", 0.0)
    elif kind != "continuous" and (limits := _limits(joint, doubts)):
        return fields | {"joint": kind, "limits": limits}
    return fields | {"joint": kind if kind == "prismatic" else "continuous"}


def _several(joint: Element, kind: str, doubts: Doubts) -> dict[str, Fields]:
    """By the ending of each step's name. A range holds for each of its angles."""
    has_range = any(number(first(joint, "limit"), end, 0.0, _bound) for end in ("lower", "upper"))
    if has_range and kind in ("floating", "planar"):
        doubts.add(
            "These joints both slide and turn, so their lower and upper were passed over: {}. "
            "To limit them, write a joint for each axis.",
            repr(text(joint, "name")),
        )
    limits = _limits(joint, doubts) if has_range and kind not in ("floating", "planar") else None

    def slide(axis: Any) -> Fields:
        return {"joint": "prismatic", "axis": axis}

    def turn(axis: Any) -> Fields:
        return {"joint": "revolute" if limits else "continuous", "axis": axis, "limits": limits}

    if kind == "floating":
        return {".x": slide(X), ".y": slide(Y), ".z": slide(Z), ".turn": {"joint": "ball"}}
    if kind == "universal":
        return {".x": turn(X), ".y": turn(Y)}
    if kind == "planar":
        default = Z if joint.tag == "drake:joint" else X
        normal = np.array(numbers(first(joint, "axis"), "xyz", default, checks.direction))
        ahead = np.eye(3)[(np.abs(normal).argmax() + 1) % 3]
        ahead = unit(ahead - ahead @ normal * normal)
        return {".u": slide(ahead), ".v": slide(np.cross(normal, ahead)), ".turn": turn(normal)}
    return {"": {"joint": "ball", "limits": limits if limits != (-math.inf, math.inf) else None}}


def _limits(joint: Element, doubts: Doubts) -> tuple[float, float] | None:
    limit, name = first(joint, "limit"), repr(text(joint, "name"))
    lower, upper = (number(limit, end, 0.0, _bound) for end in ("lower", "upper"))
    is_rated = all(number(limit, rating, 0.0, _bound) > 0 for rating in ("effort", "velocity"))
    if lower == upper == 0 and is_rated and {"lower", "upper"} <= limit.attrib.keys():
        doubts.add(
            "These joints cannot move, since lower = upper = 0: {}. Give a range, or type='fixed'.", name
        )
    elif lower == upper == 0 or (lower, upper) in ((0, -1), (1, -1)):  # as CAD and Bullet write "no range"
        doubts.add(
            "These joints have no range, and move without limit: {}. Give each a lower and an upper.", name
        )
        return None
    elif not lower <= upper or lower == math.inf or upper == -math.inf:
        raise fault(limit, f"joint {name} runs from {lower:g} to {upper:g}. Put lower below upper.")
    return lower, upper


def _drive(joint: Element) -> Fields:
    """Exporters write 0 or -1 for a rating that they were not told."""
    speed, force = (number(first(joint, "limit"), rating, 0.0, _bound) for rating in ("velocity", "effort"))
    damping = numbers(first(joint, "dynamics"), "damping", (0.0,), _dampings)
    is_unpowered = joint.get("type") == "floating"
    return {
        "max_speed": speed if speed > 0 else math.inf,
        "max_force": force if force > 0 else 0.0 if is_unpowered else math.inf,
        "damping": max(damping),
    }


def _dampings(values: list[float]) -> tuple[float, ...]:
    """Drake gives a planar joint one for each axis."""
    return tuple(map(checks.non_negative, values))


def _bound(value: Any) -> float:
    is_boundless = isinstance(value, float) and abs(value) >= BOUNDLESS
    return math.copysign(math.inf, value) if is_boundless else checks.finite(value)
