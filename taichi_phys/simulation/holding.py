"""Which attachments hold, and the frames at which they take hold and let go by themselves."""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from taichi_phys import checks
from taichi_phys.arrays import Array, Floats, Ints
from taichi_phys.collision.colliders import Poses
from taichi_phys.errors import SceneError
from taichi_phys.particles.deformables import Deformables
from taichi_phys.particles.particle_system import ParticleSystem
from taichi_phys.scene.attachment import Attachment
from taichi_phys.scene.objects import SceneItem

ROUNDING = 1e-6
"""Of a frame: a time that is this little after a boundary means that boundary."""


class Holding:
    def __init__(
        self, items: Sequence[SceneItem], systems: Sequence[Deformables | ParticleSystem], dt: float
    ) -> None:
        homes = {tie: system for system in systems for tie in system.ties.points}
        self._systems, self._homes = (
            systems,
            {tie: homes[tie] for tie in items if isinstance(tie, Attachment)},
        )
        self._frames = {tie: _frames_of(tie, dt) for tie in self._homes}
        self.grips: dict[Attachment, Floats] = {}
        self.dragged = set[Attachment]()
        """Those whose body was put somewhere else since their vertices last were."""
        for first, second in itertools.combinations(self._homes, 2):
            starts, ends = zip(first.during, second.during, strict=True)
            if max(starts) < min(ends) and self._share_points(first, second):
                raise SceneError(
                    f"{checks.label(second)}: indices holds a place on {checks.label(first.obj)} that "
                    f"{checks.label(first)} holds too, at t = {max(starts):g} s. "
                    "Tie each to one body at a time, with during=(start, end)."
                )

    def due(self, frame: int) -> dict[Attachment, bool]:
        """Those that take hold (True) or let go before that frame."""
        return {tie: frame == ends[0] for tie, ends in self._frames.items() if frame in ends}

    def change(self, changes: dict[Attachment, bool], poses: Poses) -> None:
        """One that takes hold does so where its points now are, and any other that holds them lets go."""
        for tie, takes_hold in changes.items():
            self.grips.pop(tie, None)
            self.dragged.discard(tie)
            if takes_hold:
                self.grips = {t: grip for t, grip in self.grips.items() if not self._share_points(t, tie)}
                home = self._homes[tie]
                self.grips[tie] = home.ties.grip(tie, home.read_positions(), poses)
        self._pass_on()

    def note_placed(self, item: SceneItem) -> None:
        self.dragged -= {tie for tie in self.dragged if tie.obj is item}

    def clear(self) -> None:
        self.grips, self.dragged = {}, set()

    def read(self) -> dict[str, Array]:
        grips = [self.grips.get(tie, np.zeros((len(self._points(tie)), 3))) for tie in self._homes]
        held = np.array([tie in self.grips for tie in self._homes])
        return {"attachments.held": held, "attachments.grips": np.concatenate(grips)} if grips else {}

    def write(self, state: dict[str, Array]) -> None:
        self.grips, end = {}, 0
        for index, tie in enumerate(self._homes):
            start, end = end, end + len(self._points(tie))
            if state["attachments.held"][index]:
                self.grips[tie] = state["attachments.grips"][start:end]
        self._pass_on()

    def _pass_on(self) -> None:
        for system in self._systems:
            system.hold(self.grips)

    def _points(self, tie: Attachment) -> Ints:
        return self._homes[tie].ties.points[tie]

    def _share_points(self, first: Attachment, second: Attachment) -> bool:
        return first.obj is second.obj and bool(np.isin(self._points(first), self._points(second)).any())


def _frames_of(tie: Attachment, dt: float) -> tuple[float, float]:
    first, last = np.ceil(np.divide(tie.during, dt) - ROUNDING).tolist()
    if first == last < math.inf:
        raise SceneError(
            f"{checks.label(tie)}: during is {checks.shown(tie.during)}, which is over before a frame "
            f"starts, so it would never hold. Make it at least {dt:.4g} s long."
        )
    return first, last
