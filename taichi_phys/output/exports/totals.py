"""Energy and momentum at each frame, as CSV. It holds only numbers, so no cell can be a formula."""

from taichi_phys.output.exports.cast import Cast
from taichi_phys.output.exports.exporter import Exporter
from taichi_phys.output.moments import Moment

ENERGIES = "kinetic", "potential", "total"
MOMENTA = [f"{kind}_{axis}" for kind in ("linear", "angular") for axis in "xyz"]


class TotalsTable(Exporter):
    readings = ("totals",)

    def begin(self, cast: Cast) -> None:
        self._frames = 0
        self._add("frame", "time", *ENERGIES, *MOMENTA)

    def write(self, moment: Moment) -> None:
        kinetic, potential, *momenta = moment.readings["totals"].tolist()
        self._add(self._frames, moment.snapshot.time, kinetic, potential, kinetic + potential, *momenta)
        self._frames += 1

    def _add(self, *cells: object) -> None:
        with self._file.open("a") as file:
            print(*cells, sep=",", file=file)
