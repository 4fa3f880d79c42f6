"""The values in a URDF's elements, and what is said about those that are wrong."""

import difflib
import math
import re
from collections.abc import Callable
from typing import Any, TypeVar

from scipy.spatial.transform import Rotation

from taichi_phys import checks
from taichi_phys.geometry.formats import Malformed
from taichi_phys.geometry.formats.markup import Element, children

T = TypeVar("T")
ZERO = (0.0, 0.0, 0.0)
MOST_LISTED = 100

SPELLINGS = {
    "robot": "link joint material",
    "link": "name inertial visual collision",
    "joint": "name type origin parent child axis limit dynamics mimic",
    "inertial": "origin mass inertia",
    "visual": "origin geometry material",
    "collision": "origin geometry",
    "geometry": "mesh",
    "origin": "xyz rpy quat_xyzw",
    "limit": "lower upper effort velocity",
    "mimic": "joint multiplier offset",
    "dynamics": "damping",
    "mesh": "filename scale",
}
"""The tags and attributes that are read in each tag that has optional ones."""


class Doubts(dict[str, list[str]]):
    """What was usable but odd: for each remark, the things that it is about."""

    def add(self, remark: str, subject: str) -> None:
        """`remark` has a {} where its subjects go."""
        self.setdefault(remark, []).append(subject)

    def remarks(self) -> list[str]:
        return [remark.format(listed(subjects)) for remark, subjects in self.items()]


def listed(subjects: list[str]) -> str:
    each = list(dict.fromkeys(subjects))
    more = f" and {len(each) - MOST_LISTED:,} more" if len(each) > MOST_LISTED else ""
    return ", ".join(each[:MOST_LISTED]) + more


def fault(element: Element, problem: str) -> Malformed:
    return Malformed(f"cannot be read at line {element.line}: {problem}")


def first(parent: Element, tag: str) -> Element:
    """One that is left out reads as an empty one, whose attributes all take their defaults."""
    if found := children(parent, tag):
        return found[0]
    empty = Element(tag)
    empty.line = parent.line
    return empty


def text(element: Element, attribute: str) -> str:
    if not (value := element.get(attribute, "").replace("\n", " ").strip()):
        raise fault(element, f'<{element.tag} {attribute}="..."> is missing or empty. Add it.')
    return value


def number(
    element: Element,
    attribute: str,
    default: float | None = None,
    check: Callable[[Any], float] = checks.finite,
) -> float:
    if default is not None and not element.get(attribute, "").strip():
        return default
    return _checked(element, attribute, lambda values: check(values[0] if len(values) == 1 else values))


def numbers(
    element: Element,
    attribute: str,
    default: tuple[float, ...] | None = None,
    check: Callable[[Any], tuple[float, ...]] = checks.vector,
) -> tuple[float, ...]:
    if default is not None and not element.get(attribute, "").strip():
        return default
    return _checked(element, attribute, check)


def origin(parent: Element) -> tuple[tuple[float, ...], tuple[float, ...]]:
    return placement(first(parent, "origin"))


def placement(element: Element) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """A position and a quaternion. Roll, pitch and yaw turn about the parent's X, Y and Z, in that order."""
    position = numbers(element, "xyz", ZERO)
    if "quat_xyzw" not in element.attrib:
        return position, tuple(Rotation.from_euler("xyz", numbers(element, "rpy", ZERO)).as_quat().tolist())
    if "rpy" in element.attrib:
        raise fault(element, f"<{element.tag}> has both rpy and quat_xyzw. Leave one of them out.")
    return position, numbers(element, "quat_xyzw", check=checks.quaternion)


def note_misspellings(robot: Element, doubts: Doubts) -> None:
    """Vendors' tags are passed over, and so would <orign> be."""
    pending = [robot]
    while pending:
        element = pending.pop()
        known = SPELLINGS[element.tag].split()
        for word in *element.attrib, *(child.tag for child in element):
            if word not in known and (meant := _resembled(word, known)):
                doubts.add(
                    "These are not URDF, and were passed over: {}. Mend their spelling.",
                    f"{word!r} in the <{element.tag}> at line {element.line} ({meant[0]!r}?)",
                )
        pending += reversed(children(element, *SPELLINGS.keys() & known))


def _resembled(word: str, known: list[str]) -> list[str]:
    shuffled = [each for each in known if sorted(each) == sorted(word.lower())]
    return shuffled or difflib.get_close_matches(word.lower(), known, n=1, cutoff=0.82)


def _checked(element: Element, attribute: str, check: Callable[[list[float]], T]) -> T:
    given, says = text(element, attribute), f"{attribute} in <{element.tag}>"
    try:
        values = [float(word) for word in re.split(r",?\s+", given)]
    except ValueError:
        values = [math.nan]
    if "_" in given or any(map(math.isnan, values)):
        raise fault(element, f"{says} is {given!r:.80}. Write numbers like 1.5, with spaces between.")
    try:
        return check(values)
    except checks.Invalid as problem:
        raise fault(element, f"{says} {problem}") from None
