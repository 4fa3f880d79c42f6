"""Results that open in other tools. docs/export.md says what each format holds."""

from collections.abc import Callable
from pathlib import Path

from taichi_phys.errors import SceneError
from taichi_phys.output.exports.exporter import Exporter
from taichi_phys.output.exports.obj import ObjSeries
from taichi_phys.output.exports.ply import PlySeries
from taichi_phys.output.exports.totals import TotalsTable
from taichi_phys.output.exports.trajectories import Trajectories
from taichi_phys.output.exports.vtk import LegacySeries, VtuSeries


def _usd(path: Path) -> Exporter:
    try:
        from taichi_phys.output.exports.usd import UsdStage
    except ImportError:
        raise SceneError(
            f"Cannot write '{path}': USD needs the extra 'usd'. Run: pip install 'taichi-phys[usd]'"
        ) from None
    return UsdStage(path)


EXPORTERS: dict[str, Callable[[Path], Exporter]] = {
    ".usd": _usd,
    ".usda": _usd,
    ".usdc": _usd,
    ".obj": ObjSeries,
    ".ply": PlySeries,
    ".vtk": LegacySeries,
    ".vtu": VtuSeries,
    ".pvd": VtuSeries,
    ".npz": Trajectories,
    ".csv": TotalsTable,
}
