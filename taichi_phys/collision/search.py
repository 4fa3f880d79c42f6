"""The search for touching surfaces, from the points' paths to rows of contacts."""

from collections.abc import Sequence

from taichi_phys.arrays import Ints
from taichi_phys.collision.feature_pairs import FeaturePairs
from taichi_phys.collision.paths import Paths
from taichi_phys.collision.soup import Part, Soup
from taichi_phys.collision.triangle_pairs import TrianglePairs
from taichi_phys.motion.points import Points
from taichi_phys.runtime.memory import Memory
from taichi_phys.runtime.recorder import Recorder, replay_of


class Search:
    def __init__(self, memory: Memory, points: Points, parts: Sequence[Part], labels: Ints) -> None:
        self._points, self.soup = points, Soup(memory, parts, labels)
        self.paths = Paths(memory, points, self.soup)
        self._near = TrianglePairs(memory, self.soup, self.paths)
        self.contacts = FeaturePairs(memory, points, self.soup, self.paths, self._near)
        self._list_everything = replay_of(self._record_everything)
        self._list_again = replay_of(self._record_listing)
        self._list_astray = replay_of(lambda recorder: self._record_listing(recorder, only_astray=True))
        self._look_back = replay_of(self.paths.record_outcome)
        self._find_unsafe = replay_of(lambda recorder: self.contacts.record_search(recorder, expected=False))

    def survey(self) -> Ints:
        """Take in everything as it stands, static or not. Returns the near pairs of triangles, (n, 2, 3)."""
        self._list_everything.run()
        return self.soup.read_slots()[self._near.read(), :3]

    def record_expected(self, recorder: Recorder, span: float, rebuild: bool) -> None:
        """Find the contacts of the coming `span` of time."""
        self.paths.record_forecast(recorder, self._points.moving_count, span)
        self._record_listing(recorder, rebuild)
        self.contacts.record_search(recorder, expected=True)

    def find_unsafe(self, first_look: bool) -> int:
        """Find the pairs that pass their floor on the way to where the points now are."""
        self._look_back.run()
        if self.paths.have_strayed():
            # Mostly the listed pairs are safe, and so are the few of the points that strayed.
            if first_look and not self._count_unsafe():
                self._list_astray.run()
                if not self._count_unsafe():
                    return 0
            self._list_again.run()
        return self._count_unsafe()

    def _count_unsafe(self) -> int:
        self._find_unsafe.run()
        return self.contacts.count

    def _record_everything(self, recorder: Recorder) -> None:
        count = len(self._points.offsets)
        self.paths.record_forecast(recorder, count, 0.0)
        self.paths.record_listing(recorder, count)
        self._near.record_boxes(recorder, self.soup.clusters)
        self._near.record_search(recorder, rebuild=True)

    def _record_listing(self, recorder: Recorder, rebuild: bool = False, only_astray: bool = False) -> None:
        self.paths.record_listing(recorder, self._points.moving_count)
        self._near.record_boxes(recorder, self.soup.moving_clusters)
        self._near.record_search(recorder, rebuild, only_astray)
