"""The commands and their options. Each imports its work only when it runs, so that --help is instant."""

import signal
import sys
import warnings
from pathlib import Path
from typing import Annotated, Any, NoReturn

import typer

from taichi_phys import __version__
from taichi_phys.cli.number_lists import NumberLists
from taichi_phys.errors import SceneError, SceneWarning, SimulationError
from taichi_phys.interrupts import termination_as_interrupt

FAILED, BAD_INPUT, INTERRUPTED, TERMINATED = 1, 2, 128 + signal.SIGINT, 128 + signal.SIGTERM

SceneName = Annotated[
    str,
    typer.Argument(
        metavar="SCENE", help="A .py file that defines build(), or a name that 'taichi-phys info' lists."
    ),
]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=VALUE", help="A parameter of build(). May be repeated."),
]
Size = Annotated[str, typer.Option(metavar="WIDTHxHEIGHT", help="In pixels.")]
Renderer = Annotated[str, typer.Option(metavar="NAME", help="auto, ggui or raster.")]
Backend = Annotated[str, typer.Option(metavar="NAME", help="auto, cpu, cuda, vulkan or metal.")]

app = typer.Typer(
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


@app.callback(invoke_without_command=True)
def root(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Record a scene or play with it, or solve a robot's inverse kinematics."""
    if version:
        print(__version__)
        raise typer.Exit
    if context.invoked_subcommand is None:
        raise SceneError("No command was given. Try 'taichi-phys run drape', or --help.")


@app.command()
def run(
    scene: SceneName,
    output: Annotated[
        list[Path] | None,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            help="Pictures: .mp4, .webm, .gif, .png. Exports: .usd, .usda, .usdc, .obj, .ply, .vtk, .vtu, "
            ".pvd, .npz, .csv. May be repeated.",
            show_default="SCENE.mp4",
        ),
    ] = None,
    seconds: Annotated[float, typer.Option(metavar="S", help="Simulated time.")] = 3,
    settings: Settings = None,
    fps: Annotated[float, typer.Option(metavar="RATE", help="Frames a second of the output.")] = 30,
    size: Size = "1280x720",
    backend: Backend = "auto",
    renderer: Renderer = "auto",
    checkpoint_every: Annotated[
        float | None,
        typer.Option(metavar="S", help="Simulated time between checkpoints, kept beside the first output."),
    ] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Go on from the last checkpoint.")] = False,
    profile: Annotated[bool, typer.Option("--profile", help="Print where a frame's time goes.")] = False,
) -> None:
    """Run a scene, and write videos, frames, or results for other tools."""
    from taichi_phys.cli.run import run

    options = seconds, fps, size, backend, renderer, checkpoint_every, resume, profile
    run(scene, output or [], settings or [], *options)


def _option(metavar: str, help: str, default: str | bool = False) -> Any:
    """One that may be left unset."""
    return typer.Option(metavar=metavar, help=help, show_default=default)


@app.command()
def view(
    scene: SceneName,
    settings: Settings = None,
    size: Size = "1280x720",
    paused: Annotated[bool, typer.Option("--paused", help="Start paused.")] = False,
    backend: Backend = "auto",
) -> None:
    """Play with a scene in a window. Saving its file reloads it."""
    from taichi_phys.cli.view import view

    view(scene, settings or [], size, paused, backend)


@app.command()
def batch(
    scene: SceneName,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FOLDER", help="For the runs.", show_default="SCENE_batch"),
    ] = None,
    sweep: Annotated[
        list[str] | None,
        _option(
            "NAME=A,B,C", "Values of a parameter, or of a setting such as solver.substeps. Repeat for a grid."
        ),
    ] = None,
    table: Annotated[Path | None, _option("FILE", "A CSV with a run a row, and a name a column.")] = None,
    settings: Settings = None,
    seconds: Annotated[float, typer.Option(metavar="S", help="Simulated time of each run.")] = 3,
    fps: Annotated[float, typer.Option(metavar="RATE", help="Frames a second of the videos.")] = 30,
    size: Size = "640x360",
    workers: Annotated[int | None, _option("N", "Processes here.", "one a core, or one on a GPU")] = None,
    scheduler: Annotated[str | None, _option("ADDRESS", "Run on Dask, as at tcp://HOST:8786.")] = None,
    time_limit: Annotated[float | None, _option("S", "Real time after which a run fails.")] = None,
    backend: Backend = "auto",
    renderer: Renderer = "auto",
) -> None:
    """Run a scene over many values, and get a video and metrics for each, a CSV and a page."""
    from taichi_phys.cli.batch import batch
    from taichi_phys.cli.run import sides_of

    film = {"seconds": seconds, "fps": fps, "size": sides_of(size), "renderer": renderer}
    work = {"workers": workers, "scheduler": scheduler, "time_limit": time_limit, "backend": backend}
    if not batch(scene, output, sweep or [], settings or [], table=table, **film, **work):
        raise typer.Exit(FAILED)


@app.command()
def tune(
    scene: SceneName,
    budget_ms: Annotated[
        float | None, _option("MS", "Find the most accurate within this time a frame.")
    ] = None,
    tolerance: Annotated[
        str | None, _option("SHARE", "Find the quickest within this error, as 0.5% or 0.005.", "1%")
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            help="The plot: .png, .svg or .pdf.",
            show_default="SCENE-tuning.png",
        ),
    ] = None,
    seconds: Annotated[float | None, _option("S", "Simulated time of each run.", "60 frames")] = None,
    settings: Settings = None,
    backend: Backend = "auto",
) -> None:
    """Measure error against time over solver settings, and print the Solver to use."""
    from taichi_phys.cli.tune import tune

    if not tune(scene, settings or [], budget_ms, tolerance, seconds, output, backend):
        raise typer.Exit(FAILED)


@app.command(cls=NumberLists)
def ik(
    robot: Annotated[Path, typer.Argument(metavar="ROBOT", help="A URDF file. Its meshes are not needed.")],
    link: Annotated[str | None, _option("NAME", "The link to place.", "the only leaf")] = None,
    target: Annotated[str | None, _option("X Y Z", "In the root link's frame, m.")] = None,
    rpy: Annotated[str | None, _option("R P Y", "The target's orientation as in URDF, rad.")] = None,
    quaternion: Annotated[str | None, _option("X Y Z W", "The target's orientation.")] = None,
    targets: Annotated[
        Path | None, _option("FILE", "A CSV of x,y,z, and perhaps qx,qy,qz,qw or roll,pitch,yaw. Prints CSV.")
    ] = None,
    method: Annotated[
        str | None, _option("NAME", "dls, pseudoinverse, transpose, ccd, fabrik or analytic.", "dls")
    ] = None,
    q0: Annotated[str | None, _option("Q1 Q2 ...", "Where to start: a value for each joint.")] = None,
    pole: Annotated[str | None, _option("X Y Z", "With analytic, a point for the elbow to face.")] = None,
    position_tolerance: Annotated[
        float | None, _option("M", "The distance that counts as there.", "0.0001")
    ] = None,
    rotation_tolerance: Annotated[
        float | None, _option("RAD", "The angle that counts as there.", "0.001")
    ] = None,
    seed: Annotated[int | None, _option("N", "Of the restarts.", "0")] = None,
    every: Annotated[bool, typer.Option("--all", help="List every branch of the closed form.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Find the joint values that put a robot's link at a target."""
    from taichi_phys.cli.ik import ik, targets_of

    options = {
        "method": method,
        "q0": q0,
        "pole": pole,
        "position_tolerance": position_tolerance,
        "rotation_tolerance": rotation_tolerance,
        "seed": seed,
    }
    layout = "json" if as_json else "csv" if targets else "text"
    if not ik(robot, link, targets_of(target, rpy, quaternion, targets), options, every, layout):
        raise typer.Exit(FAILED)


@app.command()
def info() -> None:
    """Show versions, back ends, renderers and scenes, and what to install for those that are missing."""
    from taichi_phys.cli.info import report

    print(report())


def main() -> NoReturn:
    show_others = warnings.showwarning

    def show(message: Warning | str, category: type[Warning], *where: Any, **more: Any) -> None:
        if issubclass(category, SceneWarning):
            _say("warning", str(message))
        else:
            show_others(message, category, *where, **more)

    with warnings.catch_warnings(), termination_as_interrupt() as terminated:
        warnings.showwarning = show
        status = _status_of_command()
    if status == INTERRUPTED:
        print("Interrupted.", file=sys.stderr)
    sys.exit(TERMINATED if status == INTERRUPTED and terminated.is_set() else status)


def _status_of_command() -> int:
    try:
        status: int = app(prog_name="taichi-phys", standalone_mode=False) or 0
    except typer.TyperException as error:
        status = _say("error", error.format_message(), BAD_INPUT)
    except SceneError as error:
        status = _say("error", str(error), BAD_INPUT)
    except SimulationError as error:
        status = _say("error", str(error), FAILED)
    except MemoryError:
        status = _say("error", "Out of memory. Use a coarser mesh or a smaller picture.", FAILED)
    except (typer.Abort, KeyboardInterrupt):
        status = INTERRUPTED
    return status


def _say(kind: str, message: str, status: int = 0) -> int:
    print(f"{kind}: {' '.join(message.splitlines())}", file=sys.stderr)
    return status
