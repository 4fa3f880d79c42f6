"""A tree of links and joints, and where a configuration puts them."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from taichi_phys import checks
from taichi_phys.arrays import Floats, read_only
from taichi_phys.errors import SceneError, near_matches
from taichi_phys.geometry.bulk import Bulk
from taichi_phys.geometry.poses import carried, pose_of, split
from taichi_phys.geometry.tree import BALL, FIXED, PRISMATIC, REVOLUTE, Tree
from taichi_phys.scene.heft import heft_of, total_mass
from taichi_phys.scene.limits import LINKS
from taichi_phys.scene.link import JOINTS, Link, limits_of

KINDS = {"fixed": FIXED, "revolute": REVOLUTE, "continuous": REVOLUTE, "prismatic": PRISMATIC, "ball": BALL}

BLOCK = 8192
"""Frames that are worked out at once. So many stay in the cache, and bound the memory of a large batch."""


@dataclass(frozen=True, eq=False)
class Skeleton:
    """A tree of links. `q` has a value for each of `joint_names`. Poses are in the first link's frame."""

    links: Sequence[Link] = field(repr=False)
    """The root, and then each link after its parent."""
    name: str | None = field(default=None, kw_only=True)

    _tree: Tree = field(init=False, repr=False)
    _chains: dict[int, Tree] = field(init=False, repr=False, default_factory=dict)

    def __post_init__(self) -> None:
        checks.check_fields(
            self, name=checks.optional(checks.instance_of(str, "text")), links=LINKS.on_rows(_links)
        )
        object.__setattr__(self, "_tree", _tree_of(checks.label(self), self.links))

    @classmethod
    def from_dh(
        cls,
        rows: ArrayLike,
        *,
        modified: bool = False,
        joints: Sequence[str] | None = None,
        limits: ArrayLike | None = None,
        name: str | None = None,
    ) -> "Skeleton":
        """From Denavit–Hartenberg rows of (a, alpha, d, theta); `modified` is Craig's convention.

        A joint adds to theta, or to d if `joints` says 'prismatic'. The links are 'base', 'link1' and so on,
        and 'tool', which has the last frame.
        """
        table = checks.checked("from_dh", "rows", rows, LINKS.on_rows(_dh_rows))
        kinds = checks.checked("from_dh", "joints", joints, _each(len(table), "revolute"))
        for kind in kinds:
            checks.checked(
                "from_dh", "joints", kind, checks.one_of("revolute", "continuous", "prismatic", "fixed")
            )
        modified = checks.checked("from_dh", "modified", modified, checks.flag)
        ranges = checks.checked("from_dh", "limits", limits, _each(len(table), None))
        steps, before = [], pose_of((0, 0, 0))
        for a, alpha, d, theta in table:
            along_x = pose_of((a, 0, 0), Rotation.from_euler("x", alpha).as_quat())
            along_z = pose_of((0, 0, d), Rotation.from_euler("z", theta).as_quat())
            steps.append((along_x if modified else before) @ along_z)
            before = np.eye(4) if modified else along_x
        *places, (position, orientation) = map(split, [*steps, before])
        links = [
            Link(f"link{k}", joint=kind, joint_name=f"joint{k}", position=at, orientation=turn, limits=span)
            for k, (kind, span, (at, turn)) in enumerate(zip(kinds, ranges, places, strict=True), 1)
        ]
        return cls(
            [Link("base"), *links, Link("tool", position=position, orientation=orientation)], name=name
        )

    @property
    def link_names(self) -> list[str]:
        return [link.name for link in self.links]

    @property
    def joint_names(self) -> list[str]:
        """In the order of q. A ball joint has three: 'hip.x', 'hip.y' and 'hip.z'."""
        return [name for link in _free(self.links) for name in _value_names(link)]

    @cached_property
    def limits(self) -> Floats:
        """n×2, rad or m. Infinite for a continuous joint."""
        return read_only(np.vstack([np.zeros((0, 2)), *map(limits_of, _free(self.links))]))

    @cached_property
    def max_speeds(self) -> Floats:
        """rad/s or m/s, so that no mimic joint passes its own either. Infinite where none was given."""
        speeds = [link.max_speed for link in _free(self.links) for _ in range(JOINTS[link.joint])]
        for link, column, gear in zip(self.links, self._tree.columns, self._tree.multipliers, strict=True):
            if link.mimic and gear:
                speeds[column] = min(speeds[column], link.max_speed / abs(gear))
        return read_only(np.array(speeds, float))

    @property
    def mass(self) -> float:
        """kg."""
        return total_mass(self._hefts)

    def pose(self, q: ArrayLike, link: str) -> Floats:
        """4×4, for each configuration in q, which is (n,) or (..., n)."""
        chain = self._chain("pose", link)
        return self._for_each("pose", q, chain, (4, 4), lambda block: chain.frames(block)[:, -1])

    def jacobian(self, q: ArrayLike, link: str) -> Floats:
        """6×n: the velocity of the link's origin, then its spin, in the root's axes."""
        chain, shape = self._chain("jacobian", link), (6, len(self.limits))
        return self._for_each("jacobian", q, chain, shape, partial(chain.jacobian, row=len(chain.kinds) - 1))

    def manipulability(self, q: ArrayLike, link: str, *, position_only: bool = False) -> Floats:
        """Yoshikawa's √det(J·Jᵀ), over the joints that move the link. It is zero at a singularity.

        With fewer joints than J has rows, it is √det(Jᵀ·J).
        """
        chain = self._chain("manipulability", link)
        rows = 3 if checks.checked("manipulability", "position_only", position_only, checks.flag) else 6

        def measure(block: Floats) -> Floats:
            return _spanned(chain.jacobian(block, len(chain.kinds) - 1)[:, :rows, chain.moved_columns()])

        return self._for_each("manipulability", q, chain, (), measure)

    def centre_of_mass(self, q: ArrayLike) -> Floats:
        if not self.mass:
            raise SceneError(
                f"{checks.label(self)}: none of its links has a mass. Give some a mass or a shape."
            )
        shares = np.array([heft.volume for heft in self._hefts]) / self.mass
        tree, centres = self._tree, np.array([heft.centre for heft in self._hefts])
        return self._for_each(
            "centre_of_mass", q, tree, (3,), lambda block: shares @ carried(tree.frames(block), centres)
        )

    def _chain(self, owner: str, link: str) -> Tree:
        if (row := self._index(owner, link)) not in self._chains:
            self._chains[row] = self._tree.leading_to([row])
        return self._chains[row]

    def _for_each(
        self, owner: str, q: object, tree: Tree, shape: tuple[int, ...], work: Callable[[Floats], Floats]
    ) -> Floats:
        """What `work` gives for each configuration, a block at a time."""
        values = self._configurations(owner, "q", q)
        rows = values.reshape(math.prod(values.shape[:-1]), values.shape[-1])
        results, step = np.empty((len(rows), *shape)), max(BLOCK // len(tree.kinds), 1)
        for start in range(0, len(rows), step):
            results[start : start + step] = work(rows[start : start + step])
        return results.reshape(values.shape[:-1] + shape)[()]

    @cached_property
    def _hefts(self) -> list[Bulk]:
        return [heft_of(link) for link in self.links]

    @cached_property
    def _home(self) -> Floats:
        """The configuration nearest zero."""
        return read_only(np.clip(0.0, *self.limits.T))

    def _index(self, owner: str, link: object) -> int:
        if not isinstance(link, str) or link not in (names := self.link_names):
            cure = near_matches(link, self.link_names)
            raise SceneError(f"{owner}: {checks.label(self)} has no link {checks.shown(link)}. {cure}")
        return names.index(link)

    def _configurations(self, owner: str, field: str, q: object) -> Floats:
        """Finite, and (..., n). They may lie outside the limits."""
        values, count = checks.checked(owner, field, q, checks.numbers_array), len(self.limits)
        if values.shape[-1:] != (count,):
            raise SceneError(
                f"{owner}: {field} must have the shape ({count},) or (batch, {count}), with a value for each "
                f"of joint_names, not {values.shape}."
            )
        if not np.isfinite(values).all():
            where = np.argwhere(~np.isfinite(values))[0]
            raise SceneError(
                f"{owner}: {field} holds {values[tuple(where)]} at {where.tolist()}. Each must be finite."
            )
        return values

    def _within_limits(self, owner: str, field: str, q: object) -> Floats:
        """As `_configurations`, but inside the limits. What only rounding has put outside is moved in."""
        values = self._configurations(owner, field, q)
        inside = values.clip(*self.limits.T)
        if len(outside := np.argwhere(np.abs(values - inside) > 1e-5)):
            joint, (least, most) = self.joint_names[outside[0, -1]], self.limits[outside[0, -1]]
            raise SceneError(
                f"{owner}: {field} gives joint {joint!r} the value {values[tuple(outside[0])]:g}, but its "
                f"limits are {least:g} to {most:g}. Angles are in radians."
            )
        return inside


def _spanned(matrices: Floats) -> Floats:
    """The product of each one's singular values. QR gives it sooner than an SVD, and as exactly."""
    rows, columns = matrices.shape[1:]
    if not columns:
        return np.zeros(len(matrices))
    upper = np.linalg.qr(matrices if rows >= columns else matrices.swapaxes(1, 2), mode="r")
    return np.abs(np.diagonal(upper, axis1=1, axis2=2).prod(axis=1))


def _joint_name(link: Link) -> str:
    return link.name if link.joint_name is None else link.joint_name


def _value_names(link: Link) -> list[str]:
    return [_joint_name(link) + ending for ending in ((".x", ".y", ".z") if link.joint == "ball" else ("",))]


def _free(links: Sequence[Link]) -> list[Link]:
    return [link for link in links if link.joint != "fixed" and not link.mimic]


def _links(value: Any) -> tuple[Link, ...]:
    if not checks.is_sequence(value) or not (links := tuple(value)):
        raise checks.Invalid(f"must be a list of one or more Link, not {checks.shown(value)}.")
    links = tuple(map(checks.instance_of(Link, "a list of Link"), links))
    moving = [name for link in links if link.joint != "fixed" for name in _value_names(link)]
    for noun, names in ("links", [link.name for link in links]), ("joints", moving):
        if twice := [name for name, count in Counter(names).items() if count > 1]:
            raise checks.Invalid(f"has two {noun} named {twice[0]!r}. Rename one.")
    root = links[0]
    if (
        root.parent
        or root.joint != "fixed"
        or (root.position, root.orientation) != (Link.position, Link.orientation)
    ):
        raise checks.Invalid(
            f"starts with {root.name!r}, which as the root can have no parent, joint or position. "
            "Put Link('base') before it."
        )
    return links


def _tree_of(owner: str, links: Sequence[Link]) -> Tree:
    rows, parents = dict[str, int](), []
    for row, link in enumerate(links):
        if link.parent is not None and link.parent not in rows:
            raise SceneError(
                f"{owner}: the parent of {link.name!r} is {link.parent!r}, which is not among the links "
                f"before it. {near_matches(link.parent, rows)}"
            )
        parents.append(row - 1 if link.parent is None else rows[link.parent])
        rows[link.name] = row
    free = _free(links)
    columns = dict(zip(free, np.cumsum([0] + [JOINTS[link.joint] for link in free]).tolist(), strict=False))
    leads = {_joint_name(link): link for link in links if JOINTS[link.joint] == 1}
    leaders, multipliers, offsets = zip(*(_leader(owner, link, leads) for link in links), strict=True)
    return Tree(
        np.array(parents),
        np.array([KINDS[link.joint] for link in links]),
        pose_of(np.array([link.position for link in links]), np.array([link.orientation for link in links])),
        np.array([link.axis for link in links]),
        np.array([columns.get(leader, -1) for leader in leaders]),
        np.array(multipliers),
        np.array(offsets),
    )


def _leader(owner: str, link: Link, leads: dict[str, Link]) -> tuple[Link, float, float]:
    """The link whose joint it follows in the end, with the multiplier and the offset."""
    multiplier, offset, seen = 1.0, 0.0, set()
    while link.mimic:
        joint, by, plus = link.mimic
        says = f"{owner}: joint {_joint_name(link)!r} mimics {joint!r}"
        if joint not in leads:
            raise SceneError(f"{says}, which is no revolute or prismatic joint. {near_matches(joint, leads)}")
        if link in seen:
            raise SceneError(f"{says}, which leads back to it. Leave one of the mimics out.")
        seen.add(link)
        link, multiplier, offset = leads[joint], multiplier * by, offset + multiplier * plus
    return link, multiplier, offset


def _dh_rows(value: Any) -> Floats:
    table = checks.numbers_array(value)
    if table.ndim != 2 or table.shape[1] != 4 or not len(table) or not np.isfinite(table).all():
        raise checks.Invalid(f"must be rows of four numbers (a, alpha, d, theta), not {checks.shown(value)}.")
    if (widest := np.abs(table[:, 1::2]).max()) > 2 * math.pi + 1e-6:
        raise checks.Invalid(f"holds the angle {widest:g}. A row is (a, alpha, d, theta), in m and radians.")
    return table


def _each(count: int, default: object) -> Any:
    def check(value: Any) -> list[Any]:
        if value is not None and (not checks.is_sequence(value) or len(value) != count):
            raise checks.Invalid(
                f"must have an entry for each of the {count} rows, not {checks.shown(value)}."
            )
        return [default] * count if value is None else list(value)

    return check
