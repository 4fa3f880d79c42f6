"""taichi-phys run --profile."""

import contextlib
from collections import Counter
from collections.abc import Iterator, Mapping
from time import perf_counter

from taichi_phys.errors import count_of
from taichi_phys.runtime.profiling import START_UP, charged_to, profiling
from taichi_phys.simulation.simulation import Simulation

SIMULATION = {
    "moving by gravity and other forces": ("predict", "advance", "velocities", "commit", "loads", "pins"),
    "wind": ("wind",),
    "mutual gravity": ("gravity",),
    "springs": ("springs",),
    "emitters": ("emitters",),
    "cloth: stretch, seams and tearing": ("stretch", "seams", "tearing", "spin"),
    "cloth: bending, tethers and pressure": ("bending", "tethers", "held forces", "pressure"),
    "ropes": ("ropes",),
    "soft bodies": ("tets", "stiff solids", "balance"),
    "grains": ("grains",),
    "fluid": ("fluid",),
    "finding neighbours": ("hash grid",),
    "finding what is near": ("broad phase",),
    "finding where surfaces touch": ("triangle pairs", "feature pairs"),
    "finding where bodies touch": ("narrow phase",),
    "contacts with solids": ("contacts", "colliders"),
    "contacts between surfaces": ("cloth contacts", "rope contacts"),
    "contacts between bodies": ("rigid contacts", "colouring", "impacts", "sleep"),
    "contacts and ties between kinds": ("mingling", "reactions", "fittings"),
    "joints": ("joints",),
    "robots' goals": ("goals", "search", "rays"),
    "keeping a state to go back to": ("backup", "wager"),
    "Python: motions, checks and decisions": ("host",),
}
"""Words for the user, and the stages that they cover."""

OUTPUT = {
    "drawing": ("drawing",),
    "encoding pictures": ("encoding",),
    "writing exports": ("exporting",),
    "reading the state, and all else": ("reading",),
}


@contextlib.contextmanager
def profiled(sim: Simulation, frames: int, started: float) -> Iterator[None]:
    """Prints where the time went, for each of so many frames of output. `started` is by perf_counter."""
    first = sim.time
    with profiling() as spent:
        spent[START_UP] = round(1e9 * (perf_counter() - started))
        with charged_to("reading"):
            yield
    print(report(spent, frames, round((sim.time - first) / sim.solver.dt)))


def report(spent: Mapping[str, int], frames: int, steps: int) -> str:
    """`spent` is in nanoseconds."""
    words = {stage: label for label, stages in (SIMULATION | OUTPUT).items() for stage in stages}
    times = Counter[str]()
    for stage in spent.keys() - {START_UP}:
        times[words.get(stage, stage)] += spent[stage]

    def row(label: str, nanoseconds: int) -> str:
        return f"{label:<42}{nanoseconds / frames / 1e6:>10.2f}{nanoseconds / times.total():>8.1%}"

    simulation = Counter({label: time for label, time in times.items() if label not in OUTPUT})
    lines = [f"{'':<42}{'ms a frame':>10}{'share':>8}"]
    for title, part in ("Simulation", simulation), ("Output", times - simulation):
        lines += [row(title, part.total()), *(row(f"  {label}", time) for label, time in part.most_common())]
    step, start_up = simulation.total() / max(steps, 1) / 1e6, spent.get(START_UP, 0) / 1e9
    means = f"Means over {count_of(frames, 'frame')} of output. A step of the solver takes {step:.2f} ms."
    lines += [row("The whole", times.total()), f"{means} Start-up took {start_up:.1f} s more."]
    return "\n".join(lines)
