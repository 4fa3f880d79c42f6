"""Runs an engine in a process of its own; a peer, also in an environment of its own, made by uv."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).parents[1]


class Engine(NamedTuple):
    name: str
    module: str
    packages: tuple[str, ...] = ()
    python: str = ""

    def run(self, workload: str, settings: dict[str, Any]) -> dict[str, Any]:
        command = [
            self._interpreter(),
            "-m",
            f"benchmarks.engines.{self.module}",
            workload,
            json.dumps(settings),
        ]
        output = subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout
        return next(json.loads(line) for line in output.splitlines() if line.startswith('{"ms"'))

    def _interpreter(self) -> str:
        if not self.packages:
            return sys.executable
        home = ROOT / "benchmarks" / ".peers" / "+".join(self.packages)
        if not (home / "ready").exists():
            uv = [sys.executable, "-m", "uv", "--quiet"]
            subprocess.run([*uv, "venv", "--clear", "--python", _find_python(self.python), home], check=True)
            subprocess.run(
                [*uv, "pip", "install", "--python", home, *self.packages, "numpy", "scipy"], check=True
            )
            (home / "ready").touch()
        return shutil.which("python", path=home / ("Scripts" if os.name == "nt" else "bin")) or "python"


OURS = Engine("taichi_phys", "ours")
OURS_IK = Engine("taichi_phys", "ours_ik")
MUJOCO = Engine("MuJoCo 4.2.0", "mujoco_peer", ("mujoco==4.2.0",), "3.11")
JOLT = Engine("Jolt (culverin 0.15.0)", "jolt_peer", ("culverin==0.15.0",), "3.13")
NEWTON = Engine("Newton 1.9.0", "newton_peer", ("newton==1.9.0", "warp-lang==1.20.1"), "3.11")
SPLISHSPLASH = Engine("SPlisHSPlasH 2.19.0", "splishsplash_peer", ("pysplishsplash==2.19.0",), "3.11")
TRAC_IK = Engine("TRAC-IK (pytracik 0.0.3)", "tracik_peer", ("pytracik==0.0.3",), "3.11")


def _find_python(version: str) -> str:
    """One of pyenv's, which uv does not see unless it is active; else uv finds or fetches one."""
    return str(max(Path.home().glob(f".pyenv/versions/{version}.*/bin/python"), default=version))
