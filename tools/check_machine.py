"""Says in one line what would stop Taichi from installing or loading. Any Python 3 can run it."""

import ctypes
import importlib.util
import platform
import sys

WHEELS = {("Linux", "x86_64"), ("Windows", "AMD64"), ("Darwin", "arm64")}


def obstacle() -> str:
    if not (3, 10) <= sys.version_info[:2] <= (3, 13):
        return (
            "Taichi needs Python 3.10 to 3.13, and this is " + platform.python_version() + ". "
            "Install one, and name it: make demo PYTHON=python3.12"
        )
    if (platform.system(), platform.machine()) not in WHEELS:
        return "Taichi has no wheel for this machine. Use x86-64 Linux or Windows, or Apple silicon."
    if importlib.util.find_spec("ensurepip") is None:
        return "This Python cannot make a virtual environment. Install it: apt install python3-venv"
    if platform.system() == "Linux":
        try:
            ctypes.CDLL("libX11.so.6")
        except OSError:
            return (
                "Taichi needs the library libX11, even with no display. "
                "Install it: apt install libx11-6, dnf install libX11, or conda install xorg-libx11."
            )
    return ""


if __name__ == "__main__":
    sys.exit(obstacle() or 0)
