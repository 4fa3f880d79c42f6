"""Ready-made fabrics.

These are reasoned estimates of typical goods, not measurements of a sample.

- Density is the weight at which such cloth is commonly sold.
- Woven cloth bends by Peirce's relation, bend = density·g·c³, where the bending length c is half the
  overhang at which a strip's tip hangs 41.5° low.
- Its stretch is a 500 N/m pull, as in Kawabata's tensile test, over the strain that it gives. The weft has
  more crimp, and so is softer. It shears by yarns turning at their crossings, at some tens
  of N/m when it is light and loose, and some hundreds when it is dense.
- Leather and rubber are solid sheets: stretch = E·t, shear = stretch / 2(1 + ν) and
  bend = E·t³ / 12(1 − ν²).
"""

from taichi_phys import checks
from taichi_phys.scene.cloth import Fabric

__all__ = ["cotton", "denim", "leather", "named", "rubber", "silk"]

silk = Fabric(density=0.06, stretch=(12e3, 8e3), shear=20, bend=1e-6, thickness=0.0003, damping=0.001)
"""Crepe of 14 momme. c = 12 mm; 4% and 6% of strain."""

cotton = Fabric(density=0.15, stretch=(16e3, 8e3), shear=60, bend=1e-5, thickness=0.0005, damping=0.002)
"""Plain-woven shirting. c = 19 mm; 3% and 6% of strain."""

denim = Fabric(density=0.45, stretch=(25e3, 16e3), shear=250, bend=1.5e-4, thickness=0.001, damping=0.003)
"""Twill of 13 oz/yd². c = 32 mm; 2% and 3% of strain."""

leather = Fabric(density=0.8, stretch=2e4, shear=7.7e3, bend=1.8e-3, thickness=0.001, damping=0.005)
"""Hide 1 mm thick: 800 kg/m³, E = 20 MPa, ν = 0.3."""

rubber = Fabric(density=0.47, stretch=750, shear=250, bend=2.1e-5, thickness=0.0005, damping=0.001)
"""Latex 0.5 mm thick: 940 kg/m³, E = 1.5 MPa, ν = 0.5."""


def named(name: str) -> Fabric:
    """A preset by its name, as a scene's parameter gives it."""
    presets = {"silk": silk, "cotton": cotton, "denim": denim, "leather": leather, "rubber": rubber}
    return presets[checks.checked("fabrics", "name", name, checks.one_of(*presets))]
