"""Small URDF files, written from the format's description."""

import tempfile
from pathlib import Path

import taichi_phys as tp

LIMIT = '<limit lower="-1" upper="2" effort="30" velocity="4"/>'


def robot(*parts):
    """Each part has a line of its own, from line 2."""
    return "\n".join(['<robot name="test">', *parts, "</robot>"])


def link(name, *inside):
    return f'<link name="{name}">{"".join(inside)}</link>'


def joint(parent, child, kind="revolute", inside=LIMIT, name=None):
    ends = f'<parent link="{parent}"/><child link="{child}"/>'
    return f'<joint name="{name or "to_" + child}" type="{kind}">{ends}{inside}</joint>'


def pair(kind="revolute", inside=LIMIT, holds=""):
    """Link 'b', at line 3, hangs from 'a' by the joint 'to_b', at line 4."""
    return robot(link("a", inertial(1)), link("b", holds), joint("a", "b", kind, inside))


def inertial(mass, origin="", moments='ixx="1" iyy="2" izz="3" ixy="0" ixz="0" iyz="0"'):
    return f'<inertial><origin {origin}/><mass value="{mass}"/><inertia {moments}/></inertial>'


def collision(form, more=""):
    return f"<collision><geometry>{form}</geometry>{more}</collision>"


def visual(form, more=""):
    return f"<visual><geometry>{form}</geometry>{more}</visual>"


def save(file, content):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content.encode() if isinstance(content, str) else content)
    return file


def load(content, name="robot.urdf", **options):
    with tempfile.TemporaryDirectory() as folder:
        return tp.load_urdf(save(Path(folder, name), content), **options)
