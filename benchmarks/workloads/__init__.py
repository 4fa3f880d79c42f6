"""The scenes, and their quality as judged from raw positions. NumPy and SciPy only, for the peers' sake."""

from typing import TypeAlias

from benchmarks.workloads.beam import Beam, CoarseBeam
from benchmarks.workloads.cloth import ClothDrape, ClothHang, Skirt
from benchmarks.workloads.common import FRAME, GRAVITY, Reading
from benchmarks.workloads.dam_break import DamBreak
from benchmarks.workloads.granular import Granular
from benchmarks.workloads.rigid import Bodies, Jumble, Pile, Pyramid
from benchmarks.workloads.rope import Rope

__all__ = [
    "FRAME",
    "GRAVITY",
    "WORKLOADS",
    "Beam",
    "Bodies",
    "ClothDrape",
    "ClothHang",
    "DamBreak",
    "Granular",
    "Jumble",
    "Pile",
    "Pyramid",
    "Reading",
    "Rope",
    "Workload",
]

Workload: TypeAlias = ClothHang | Granular | DamBreak | Bodies | Beam | Rope

WORKLOADS: dict[str, type[Workload]] = {
    "cloth_hang": ClothHang,
    "cloth_drape": ClothDrape,
    "skirt": Skirt,
    "granular": Granular,
    "dam_break": DamBreak,
    "pyramid": Pyramid,
    "pile": Pile,
    "jumble": Jumble,
    "beam": Beam,
    "coarse_beam": CoarseBeam,
    "rope": Rope,
}
