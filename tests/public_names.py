"""All that a user's program can name. Run this file to write the snapshot and docs/reference.md."""

import dataclasses
import inspect
import re
import textwrap

import typer
from helpers import ROOT

import taichi_phys as tp
from taichi_phys.cli.app import app
from taichi_phys.kinematics.result import IKResult
from taichi_phys.kinematics.solve_goals import GoalsResult
from taichi_phys.output.recording import Recording
from taichi_phys.rigid.readings import ContactPoints
from taichi_phys.scene.shapes import Part
from taichi_phys.simulation import body_handles, handles, robot_handles, totals
from taichi_phys.simulation.ray_hits import RayHits
from taichi_phys.studies.batch.run import Run
from taichi_phys.studies.tuning.trials import Trial
from taichi_phys.studies.tuning.tuning import Tuning

SNAPSHOT, REFERENCE = ROOT / "tests/stored/public_names.txt", ROOT / "docs/reference.md"

SECTIONS = {
    "Scenes and runs": {
        "simulation.md": "Scene Solver Simulation init SceneError SceneWarning SimulationError",
        "video.md": "record Camera",
        "viewer.md": "view",
        "batch.md": "run_batch",
        "tuning.md": "tune",
    },
    "Meshes and shapes": {
        "meshes.md": "Mesh grid ball load_mesh TetMesh tet_box load_tet_mesh",
        "rigid-bodies.md#shapes": "Sphere Box Capsule Cylinder ConvexHull Compound Heightfield",
    },
    "Objects": {
        "rigid-bodies.md": "Ground RigidBody",
        "cloth.md": "Cloth Fabric fabrics Seam",
        "ropes.md": "Rope",
        "soft-bodies.md": "SoftBody",
        "particles.md": "Particles Springs Emitter",
        "grains-and-fluid.md": "Grains Fluid fill",
    },
    "Forces and joints": {
        "cloth.md#wind": "Wind",
        "particles.md#forces": "Drag Attractor MutualGravity Force",
        "joints.md": "FixedJoint BallJoint HingeJoint SliderJoint DistanceJoint Motor",
        "coupling.md#attachments": "Attachment",
    },
    "Kinematics and robots": {
        "skeletons.md": "Skeleton Link load_urdf",
        "inverse-kinematics.md": "solve_ik",
        "closed-forms.md": "all_ik_solutions",
        "goals.md": "solve_goals",
        "robots.md": "Robot Reach LookAt Plant",
    },
}
"""The exported names, by the page that explains them."""

GIVEN = {
    "sim[cloth]": (handles.ClothHandle, "simulation.md"),
    "sim[rope]": (handles.DeformableHandle, "simulation.md"),
    "sim[soft_body]": (handles.SoftBodyHandle, "soft-bodies.md"),
    "sim[particles, grains or fluid]": (handles.MatterHandle, "simulation.md"),
    "sim[body]": (body_handles.BodyHandle, "rigid-bodies.md#reading-and-pushing"),
    "sim[joint]": (body_handles.JointHandle, "joints.md#readings"),
    "sim[attachment]": (handles.AttachmentHandle, "coupling.md#picking-up-and-putting-down"),
    "sim[robot]": (robot_handles.RobotHandle, "robots.md"),
    "sim[goal]": (robot_handles.GoalHandle, "robots.md#goals"),
    "sim.energy()": (totals.Energy, "simulation.md"),
    "sim.momentum()": (totals.Momentum, "simulation.md"),
    "sim.contacts()": (ContactPoints, "rigid-bodies.md#reading-and-pushing"),
    "sim.raycast(...)": (RayHits, "rigid-bodies.md#ray-casts"),
    "record(...)": (Recording, "video.md"),
    "solve_ik(...)": (IKResult, "inverse-kinematics.md"),
    "solve_goals(...)": (GoalsResult, "goals.md"),
    "run_batch(...)[k]": (Run, "batch.md#metrics-and-batches-from-python"),
    "tune(...)": (Tuning, "tuning.md#from-python"),
    "tune(...).advice": (Trial, "tuning.md#from-python"),
    "compound.parts[k]": (Part, "rigid-bodies.md#shapes"),
}
"""The classes that a user is given and never makes, by the way to each. Their own names are private."""

PROTOCOLS = {"__len__": "len()", "__getitem__": "[item]", "__enter__": "with"}
SHARED = {"name", "color", "friction"}
"""The reference states these once, for all that is added to a scene."""

INTRODUCTION = """# Reference

Every public name, as in `import taichi_phys as tp`. With `tp.__version__` and \
[the command line](command-line.md), these are what later releases keep. The modules inside the package, \
and names that start with `_`, are private.

- Units are SI, angles are radians, Z is up, and quaternions are `(x, y, z, w)`. Any array-like goes in, \
and NumPy comes out.
- Arguments after `*` are given by keyword. Each name links to the page that explains them.
- Descriptors are frozen dataclasses, compared by identity and checked when made. Their arguments can be \
read back as attributes.
- All that is added to a scene also takes `name=None`. All that can be touched also takes `color=None` and \
`friction=0.5`.
"""


def default_of(owner, parameter):
    value = parameter.default
    if repr(value) == "<factory>":
        value = owner.__dataclass_fields__[parameter.name].default_factory()
    if dataclasses.is_dataclass(value):
        return f"{type(value).__name__}()"
    if value == 1 / 60:
        return "1/60"
    return re.sub(r"(\d)\.0\b", r"\1", f"{value:.6g}" if isinstance(value, float) else repr(value))


def arguments(function, hidden=()):
    """Keywords are sorted, since no program can depend on their order."""
    plain, keywords = [], []
    for name, each in inspect.signature(function).parameters.items():
        if name != "self" and name not in hidden:
            text = name if each.default is each.empty else f"{name}={default_of(function, each)}"
            (keywords if each.kind is each.KEYWORD_ONLY else plain).append(text)
    return f"({', '.join(plain + ['*'] * bool(keywords) + sorted(keywords))})"


def attributes(owner):
    """The public ones that the project gives a class."""
    ours = [base for base in owner.__mro__[::-1] if base.__module__.startswith("taichi_phys")]
    names = [name for base in ours for name in (*inspect.get_annotations(base), *vars(base))]
    return [name for name in dict.fromkeys(names) if not name.startswith("_")]


def members(owner, hidden=()):
    for name in (name for name in attributes(owner) if name not in hidden):
        value = getattr(owner, name, None)
        if callable(value):
            yield f".{name}{arguments(value)}"
        else:
            yield f".{name}" + " =" * bool(getattr(value, "fset", None))
    if not issubclass(owner, tuple):
        yield from (use for method, use in PROTOCOLS.items() if hasattr(owner, method))


def exported(name, hidden=()):
    """How it is called, and the members that its arguments do not imply."""
    value = getattr(tp, name)
    if inspect.ismodule(value):
        inner = ((each, getattr(value, each)) for each in value.__all__)
        return name, [f".{each}{arguments(held) if callable(held) else ''}" for each, held in inner]
    if inspect.isfunction(value):
        return name + arguments(value), []
    if issubclass(value, Exception):
        return f"{name}: {value.__base__.__name__}", []
    fields = inspect.signature(value).parameters if dataclasses.is_dataclass(value) else ()
    return name + arguments(value, hidden), list(members(value, fields))


def commands():
    root = typer.main.get_command(app)
    for name, command in {"": root, **root.commands}.items():
        yield f"taichi-phys {name}".strip(), [flag(each) for each in command.params]


def flag(option):
    is_argument = not option.opts[0].startswith("-")
    words = [] if is_argument else [", ".join(option.opts)]
    words += [option.metavar, option.multiple and "(repeats)", option.default and f"= {option.default}"]
    return " ".join(filter(None, words))


def snapshot():
    entries = [exported(name) for name in tp.__all__]
    entries += [(way, list(members(kind))) for way, (kind, _) in GIVEN.items()]
    lines = ["# Programs depend on every line: add to it, but change nothing. '=' marks what can be set."]
    for head, inner in [*entries, *commands()]:
        lines += textwrap.wrap(head, 110, subsequent_indent=" " * 8) + [f"    {each}" for each in inner]
    return "\n".join(lines) + "\n"


def listed(inner):
    return ", ".join(f"**`{each[:-2]}`**" if each.endswith(" =") else f"`{each}`" for each in inner)


def row(name, page):
    value = getattr(tp, name)
    is_item = inspect.isclass(value) and hasattr(value, "_needs")
    head, inner = exported(name, SHARED if is_item else ())
    summary = re.split(r"(?<=[a-z)`])\. ", value.__doc__.splitlines()[0])[0].rstrip(".").replace("|", r"\|")
    rest = head.removeprefix(name).removeprefix(": ")
    cells = f"[`{name}`]({page})", rest and f"`{rest}`", ". ".join(filter(None, [summary, listed(inner)]))
    return f"| {' | '.join(cells)} |"


def reference():
    lines = [INTRODUCTION]
    for title, pages in SECTIONS.items():
        lines += [f"## {title}\n", "| Name | Takes | Is |", "|---|---|---|"]
        lines += [*(row(name, page) for page, names in pages.items() for name in names.split()), ""]
    lines += ["## Handles and results\n", "Those in bold can be set. Their classes' names are private.\n"]
    lines += ["| From | Has |", "|---|---|"]
    lines += [f"| [`{way}`]({page}) | {listed(members(kind))} |" for way, (kind, page) in GIVEN.items()]
    return "\n".join([*lines, "\n`make reference` writes this page from the source.\n"])


if __name__ == "__main__":
    SNAPSHOT.write_text(snapshot(), "utf-8")
    REFERENCE.write_text(reference(), "utf-8")
