"""Tries a window in a child process, which runs this file.

GGUI crashes on a display that Vulkan cannot draw on, such as one of 16 bits, or many a remote one.
"""

import functools
import os
import subprocess
import sys
import tempfile

from taichi_phys.runtime.language import ti

PATIENCE = 60
"""Seconds."""


@functools.cache
def window_works(display: str) -> bool:
    variables = os.environ | {
        "DISPLAY": display,
        "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),
    }
    with tempfile.TemporaryDirectory() as scratch:  # for imgui.ini, or a core dump
        try:
            child = subprocess.run(
                [sys.executable, "-m", __name__],
                capture_output=True,
                cwd=scratch,
                env=variables,
                timeout=PATIENCE,
            )
        except (OSError, subprocess.TimeoutExpired):
            return False
    return child.returncode == 0


if __name__ == "__main__":
    window = ti.ui.Window("Starting", (16, 16), pos=(-100, -100))
    window.show()
    window.destroy()
