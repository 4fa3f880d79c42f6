"""Robots of our own, for tests that must mean something without the corpus."""

import numpy as np
from scipy.spatial.transform import Rotation

import taichi_phys as tp


def two_links(elbow=(-np.pi, np.pi)):
    """Two links of 1 m in the XY plane, straight along X at zero."""
    return tp.Skeleton(
        [
            tp.Link("base"),
            tp.Link("upper", joint="revolute"),
            tp.Link("lower", joint="revolute", position=(1, 0, 0), limits=elbow),
            tp.Link("tip", position=(1, 0, 0)),
        ]
    )


def figure():
    """A person who faces +X, with the pelvis for a root. The waist, shoulders and hips are ball joints."""

    def ball(name, parent, position, limit):
        return tp.Link(name, parent=parent, joint="ball", position=position, limits=(-limit, limit))

    def hinge(name, position, axis, limits):
        return tp.Link(name, joint="revolute", position=position, axis=axis, limits=limits)

    links = [
        tp.Link("pelvis"),
        ball("chest", "pelvis", (0, 0, 0.1), 0.5),
        ball("head", "chest", (0, 0, 0.5), 0.9),
    ]
    for side, y in ("left", 1), ("right", -1):
        links += [
            ball(f"{side}_arm", "chest", (0, 0.2 * y, 0.4), 1.6),
            hinge(f"{side}_forearm", (0, 0, -0.3), (0, -1, 0), (0, 2.5)),
            ball(f"{side}_wrist", None, (0, 0, -0.25), 1.0),
            tp.Link(f"{side}_hand", position=(0, 0, -0.08)),
            ball(f"{side}_thigh", "pelvis", (0, 0.1 * y, -0.05), 1.2),
            hinge(f"{side}_shin", (0, 0, -0.42), (0, 1, 0), (0, 2.4)),
            hinge(f"{side}_ankle", (0, 0, -0.4), (0, 1, 0), (-0.8, 0.8)),
            hinge(f"{side}_heel", (0, 0, 0), (1, 0, 0), (-0.4, 0.4)),
            tp.Link(f"{side}_foot", position=(0.05, 0, -0.06)),
        ]
    return tp.Skeleton(links)


def chain_of(axes, tool, limits=None, seed=None):
    """Hinges on lines given as (direction, point), or a ball for a direction of None, and then 'tool'.

    With a seed, each link's frame is turned at random, as no two files choose them alike.
    """
    count, links, before = len(axes), [tp.Link("base")], np.eye(4)
    quaternions = np.random.default_rng(seed).normal(size=(count + 1, 4))
    for k, (direction, point) in enumerate([*axes, (None, tool)]):
        frame = np.eye(4)
        frame[:3, 3] = point
        if seed is not None:
            frame[:3, :3] = Rotation.from_quat(quaternions[k]).as_matrix()
        step, before = np.linalg.inv(before) @ frame, frame
        place = {"position": step[:3, 3], "orientation": Rotation.from_matrix(step[:3, :3]).as_quat()}
        if k == count:
            return tp.Skeleton([*links, tp.Link("tool", **place)])
        joint = (
            {"joint": "ball"}
            if direction is None
            else {"joint": "revolute", "axis": direction @ frame[:3, :3]}
        )
        links.append(tp.Link(f"link{k + 1}", limits=(limits or {}).get(k), **place, **joint))


def planar(count, limit=np.pi):
    """So many links of 1 m in the XY plane, straight along X at zero, and then 'tip'."""
    links = [
        tp.Link(f"link{k}", joint="revolute", position=(min(k, 1), 0, 0), limits=(-limit, limit))
        for k in range(count)
    ]
    return tp.Skeleton([tp.Link("base"), *links, tp.Link("tip", position=(1, 0, 0))])
