"""Running cracks through a mesh, by splitting its vertices (Müller 2007)."""

import numpy as np

from taichi_phys.arrays import Flags, Floats, Ints, dots, unit
from taichi_phys.geometry import topology

SMOOTHINGS = 4
"""A sweep leaves some triangles strained more and others less, so a crack starts on the load round about."""

RUNS_ON = 0.7
"""The tip of a crack concentrates the load, so it runs on into cloth that bears this share of its limit."""

LONGEST_RUN = 8
"""Edges, each way, before the load has been worked out again."""

OVERWHELMED = 1.5
"""One new crack starts at a time, since it unloads its surroundings; but under this load any may start."""


def cracked(triangles: Ints, positions: Floats, loads: Floats, pulls: Floats, whole: Flags) -> Ints:
    """The triangles with new vertices, numbered on from the last.

    `loads` is each triangle's share of its limit, `pulls` the direction of that load, and the vertices
    flagged in `whole` are never split.
    """
    count = len(positions)
    corners, degrees = triangles.ravel(), np.bincount(triangles.ravel(), minlength=count).clip(1)
    nearby = mean = np.bincount(corners, np.repeat(loads, 3), count) / degrees
    for _ in range(SMOOTHINGS):
        mean = np.bincount(corners, np.repeat(mean[triangles].mean(axis=1), 3), count) / degrees
    is_tip = np.isin(np.arange(count), _crack_tips(triangles))
    mean = np.where(is_tip, nearby, mean)
    overloaded = np.flatnonzero((mean > 1) & ~whole)
    mesh = _Cracking(triangles.copy(), positions, loads, pulls, whole)
    is_relieved, may_start = np.zeros(count, bool), True
    for vertex in overloaded[np.argsort(-mean[overloaded], kind="stable")]:
        if is_relieved[vertex] or not (may_start or is_tip[vertex] or mean[vertex] > OVERWHELMED):
            continue
        if touched := mesh.run_from(vertex):
            may_start = False
            is_relieved[triangles[np.isin(triangles, touched).any(axis=1)]] = True
    return mesh.triangles


def _crack_tips(triangles: Ints) -> Ints:
    """Vertices on the boundary that have as many triangles as most inside do."""
    on_boundary = np.unique(topology.open_edges(triangles))
    return on_boundary[np.bincount(triangles.ravel())[on_boundary] > 4]


class _Cracking:
    def __init__(
        self, triangles: Ints, positions: Floats, loads: Floats, pulls: Floats, whole: Flags
    ) -> None:
        self.triangles, self._loads, self._pulls = triangles, loads, pulls
        self._corners, self._whole, self._count = positions[triangles], np.flatnonzero(whole), len(positions)

    def run_from(self, vertex: int) -> list[int]:
        """Returns the vertices along the crack; none if it could not start."""
        touched, tips = [], [vertex]
        for step in range(LONGEST_RUN):
            loaded = [tip for tip in tips if step == 0 or self._loads[self._round(tip)[0]].mean() > RUNS_ON]
            tips = [onward for tip in loaded for onward in self._split(tip)]
            touched += loaded + tips if tips else []
        return touched

    def _round(self, vertex: int) -> tuple[Ints, Ints]:
        faces, corners = np.nonzero(self.triangles == vertex)
        return faces, corners

    def _split(self, vertex: int) -> list[int]:
        """Part a vertex's triangles by the plane across the pull. Returns where the crack now ends."""
        faces, corners = self._round(vertex)
        pulls = self._pulls[faces]
        strongest = pulls[self._loads[faces].argmax()]
        pull = unit((self._loads[faces] * np.sign(pulls @ strongest)) @ pulls)
        is_ahead = dots(self._corners[faces].mean(axis=1) - self._corners[faces, corners], pull) > 0
        if vertex in self._whole or is_ahead.all() or not is_ahead.any():
            return []
        ends = np.intersect1d(self.triangles[faces[is_ahead]], self.triangles[faces[~is_ahead]])
        twin = self._detach(faces[is_ahead], corners[is_ahead])
        for end in np.setdiff1d([*ends, twin], self._whole):
            self._part_fans(end)
        return [int(end) for end in ends if end != vertex]

    def _part_fans(self, vertex: int) -> None:
        """Triangles that meet only in this vertex do not hold together."""
        faces, corners = self._round(vertex)
        star = self.triangles[faces]
        fans = topology.fans(star, topology.neighbours(star)[0]).reshape(-1, 3)[
            np.arange(len(faces)), corners
        ]
        for fan in np.unique(fans)[1:]:
            self._detach(faces[fans == fan], corners[fans == fan])

    def _detach(self, faces: Ints, corners: Ints) -> int:
        self.triangles[faces, corners] = self._count
        self._count += 1
        return self._count - 1
