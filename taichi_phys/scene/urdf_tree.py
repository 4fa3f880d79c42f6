"""Putting a URDF's links in order, and refusing what is not one tree."""

from collections.abc import Iterable
from typing import NamedTuple

from taichi_phys.errors import near_matches
from taichi_phys.geometry.formats import Malformed
from taichi_phys.geometry.formats.markup import Element, children
from taichi_phys.scene.urdf_xml import fault, first, listed, text


class Branch(NamedTuple):
    name: str
    link: Element
    joint: Element | None
    """That holds it to its parent."""


def branches(robot: Element) -> list[Branch]:
    """Depth first, and in the file's order of joints."""
    links, joints = _by_name(children(robot, "link")), _by_name(children(robot, "joint", "drake:joint"))
    if not links:
        raise Malformed("has no <link> in its <robot>. Give the file that describes the robot itself.")
    if any(parent_of(joint) == "world" for joint in joints.values()):  # Drake and Gazebo take it as given
        links.setdefault("world", first(robot, "world"))
    holders = _holders(joints.values(), links)
    below: dict[str, list[str]] = {name: [] for name in links}
    for name, joint in holders.items():
        below[parent_of(joint)].append(name)

    roots = [name for name in links if name not in holders]
    pending, order = list(roots), []
    while pending:
        order.append(name := pending.pop())
        pending += reversed(below[name])
    if len(order) < len(links):
        raise _cycle(min(links.keys() - order), holders)
    if len(roots) > 1:
        raise fault(
            links[roots[1]],
            f"no joint has any of {listed([*map(repr, roots)])} as its child, so there are {len(roots)} "
            "roots. Join all but one to the tree, or remove them.",
        )
    _check_mimics(joints)
    return [Branch(name, links[name], holders.get(name)) for name in order]


def parent_of(joint: Element) -> str:
    return text(first(joint, "parent"), "link")


def _by_name(elements: list[Element]) -> dict[str, Element]:
    named: dict[str, Element] = {}
    for element in elements:
        if (other := named.setdefault(name := text(element, "name"), element)) is not element:
            raise fault(element, f"the {other.tag} at line {other.line} is named {name!r} too. Rename one.")
    return named


def _holders(joints: Iterable[Element], links: dict[str, Element]) -> dict[str, Element]:
    """The joint of each child."""
    holders: dict[str, Element] = {}
    for joint in joints:
        says = f"joint {text(joint, 'name')!r}"
        for end in first(joint, "parent"), first(joint, "child"):
            if (name := text(end, "link")) not in links:
                raise fault(
                    end, f"the {end.tag} of {says} is {name!r}, which is no link. {near_matches(name, links)}"
                )
        if (other := holders.setdefault(name, joint)) is not joint:
            raise fault(
                joint,
                f"link {name!r} is the child of {says}, and of {text(other, 'name')!r} at line {other.line}. "
                "A tree has no cycles, and each link one parent: remove one of the joints.",
            )
    return holders


def _cycle(name: str, holders: dict[str, Element]) -> Malformed:
    """`name` hangs from no root, so its ancestors come round."""
    steps: dict[str, int] = {}
    while name not in steps:
        steps[name], name = len(steps), parent_of(holders[name])
    ring = [*map(repr, steps)][steps[name] :]
    return fault(
        holders[name],
        f"its joints form a cycle, through {listed(ring[::-1])}. Links must form a tree: remove one joint.",
    )


def _check_mimics(joints: dict[str, Element]) -> None:
    for name, joint in joints.items():
        for mimic in children(joint, "mimic") if joint.get("type") != "fixed" else []:
            if (leader := text(mimic, "joint")) not in joints:
                cure = near_matches(leader, (other for other in joints if other != name))
                raise fault(mimic, f"joint {name!r} mimics {leader!r}, which is no joint. {cure}")
