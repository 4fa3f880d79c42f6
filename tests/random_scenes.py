"""Small random scenes of every kind of object, each with a bound on the work that is done on it.

Each piece fits in a ball. The balls start apart, and one over another, so that the pieces soon meet.
"""

import math
from dataclasses import dataclass

import numpy as np
import taichi as ti
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

import taichi_phys as tp

FRAMES = 120
G = 9.81
INTEGRATORS = "euler", "symplectic_euler", "verlet", "rk2", "rk4", "rk45", "implicit_euler"
CORNERS = np.indices((2, 2, 2)).reshape(3, -1).T - 0.5
WHIRL = 2.0
"""m/s²."""


@ti.func
def whirl(x, v, t):
    return WHIRL * ti.Vector([ti.cos(3 * t), ti.sin(3 * t), 0.0])


@dataclass
class Room:
    """The ball that a piece has to itself at the start, and the piece's mass."""

    centre: np.ndarray
    radius: float
    mass: float


class RandomScene:
    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.scale, self.ratio = self.spread(0.01, 100), min(self.spread(1, 5000), 1000)
        self.speed = math.sqrt(G * self.scale)
        self.dt = self.pick(1 / 60, math.sqrt(self.scale) / 60)
        self.is_driven = self.chance(0.4)
        self.rooms, self.mass, self.sizes = [], 0.0, {}
        self.drive = 0.0
        """The top speed of whatever nothing can stop, m/s."""
        self.hidden = 0.0
        """The most that `energy()` leaves out, J."""
        self.works = []
        """Each gives the most work that was done in the last frame, from the simulation."""
        self.motors = []
        """Each is a joint or a robot, and its greatest force."""

        solver = tp.Solver(
            dt=self.dt,
            method="jacobi" if self.chance(0.1) else "gauss_seidel",
            stabilization=self.pick("baumgarte", "split_impulse") if self.chance(0.1) else "soft",
        )
        self.scene = tp.Scene(solver=solver, objects=[tp.Ground(**self.surface())])
        if self.chance(0.3):
            self.scenery()
        kinds = [self.body, self.body, self.mechanism, self.robot, self.cloth, self.rope, self.soft_body]
        kinds += [self.particles, self.grains, self.fluid]
        self.pieces = [self.pick(*kinds) for _ in range(self.rng.integers(2, 5))]
        for piece in self.pieces:
            piece(self.room())
        if self.is_driven and self.chance(0.3):
            self.paddle(self.room())
        self.forces()

    def __str__(self):
        pieces = ", ".join(piece.__name__ for piece in self.pieces)
        return f"{self.scale:.3g} m, {self.ratio:.0f}:1, {'driven' if self.is_driven else 'free'}: {pieces}"

    def chance(self, share):
        return bool(self.rng.random() < share)

    def pick(self, *options):
        return options[self.rng.integers(len(options))]

    def spread(self, least, most):
        return float(least * (most / least) ** self.rng.random())

    def direction(self):
        vector = self.rng.normal(size=3)
        return vector / np.linalg.norm(vector)

    def turn(self):
        return Rotation.from_quat(self.rng.normal(size=4) if self.chance(0.7) else (0, 0, 0, 1))

    def throw(self):
        return self.direction() * self.speed * self.pick(0, self.spread(0.1, 2))

    def friction(self):
        return self.pick(0.0, 0.5, self.rng.uniform(0, 1.2))

    def surface(self):
        return {"friction": self.friction(), "restitution": self.pick(0.0, 0.0, self.rng.uniform(0, 0.9))}

    def add(self, item, size=None):
        """`size` is given for what must stay above the ground."""
        if size:
            self.sizes[item] = size
        return self.scene.add(item)

    def room(self):
        radius = self.scale * self.rng.uniform(0.25, 0.5)
        centre = np.r_[self.rng.uniform(-0.3, 0.3, 2) * self.scale, 1.05 * radius]
        while any(math.dist(centre, other.centre) < 1.05 * (radius + other.radius) for other in self.rooms):
            centre[2] += 0.05 * self.scale
        mass = 100 * self.scale**3 * self.ratio ** self.pick(-0.5, 0.5, self.rng.uniform(-0.5, 0.5))
        self.rooms.append(Room(centre, radius, mass))
        self.mass += mass
        return self.rooms[-1]

    def sway(self, room):
        """A level displacement as a function of time."""
        reach, speed = 0.3 * room.radius, self.speed * self.spread(0.03, 0.3)
        self.drive = max(self.drive, speed)
        return lambda time: np.array([reach * math.sin(speed / reach * time), 0, 0])

    def polyhedron(self, radius):
        points = CORNERS + self.rng.uniform(-0.15, 0.15, (8, 3))
        points *= radius / np.linalg.norm(points, axis=1).max()
        hull = ConvexHull(points)
        return tp.Mesh(points[hull.vertices], np.searchsorted(hull.vertices, hull.simplices))

    def shape(self, radius):
        sides = self.rng.uniform(0.2, 1, 3)
        slim = self.rng.uniform(0.2, 0.7)
        return self.pick(
            lambda: tp.Sphere(radius),
            lambda: tp.Box(2 * radius * sides / np.linalg.norm(sides)),
            lambda: tp.Capsule(slim * radius, 2 * (1 - slim) * radius),
            lambda: tp.Cylinder(slim * radius, 2 * math.sqrt(1 - slim**2) * radius),
            lambda: tp.ConvexHull(self.polyhedron(radius)),
            lambda: self.polyhedron(radius),
            lambda: tp.Compound(
                [
                    (tp.Box(0.7 * radius * sides), (0.35 * radius, 0, 0)),
                    (tp.Capsule(0.2 * radius, radius), (-0.2 * radius, 0, 0), self.turn().as_quat()),
                ]
            ),
        )()

    def scenery(self):
        """It stands on the ground, within a room that the pieces start above."""
        radius = 0.5 * self.scale
        heights = self.rng.uniform(0, 0.3 * radius, (5, 5))
        trough = [(x, y, 0.5 * abs(x)) for y in (-0.6, 0.6) for x in (-0.6, 0, 0.6)]
        shape = self.pick(
            tp.Heightfield(heights, (1.3 * radius, 1.3 * radius)),
            tp.Mesh(radius * np.array(trough), [(0, 1, 4, 3), (1, 2, 5, 4)]),
            self.shape(radius),
        )
        self.rooms.append(Room(np.zeros(3), radius, 0))
        self.add(tp.RigidBody(shape, static=True, **self.surface()))

    def paddle(self, room):
        sway, turn = self.sway(room), self.turn().as_quat()
        self.add(tp.RigidBody(self.shape(0.7 * room.radius), motion=lambda t: (room.centre + sway(t), turn)))

    def body(self, room, velocity=None):
        body = tp.RigidBody(
            self.shape(room.radius),
            position=room.centre,
            orientation=self.turn().as_quat(),
            mass=room.mass,
            velocity=self.throw() if velocity is None else velocity,
            angular_velocity=self.throw() / room.radius,
            rolling_resistance=self.pick(0, 0, 0.05),
            **self.surface(),
        )
        return self.add(body, 2 * room.radius)

    def share(self, room):
        """A mass for a part of a piece, within the scene's ratio of every other."""
        lightest = 100 * self.scale**3 / math.sqrt(self.ratio)
        return self.pick(room.mass, self.spread(lightest, room.mass))

    def mechanism(self, room):
        count, along = int(self.rng.integers(2, 5)), self.direction()
        radius, last = room.radius / count, None
        for index in range(count):
            centre = room.centre + along * (2 * index + 1 - count) * radius
            part = Room(centre, 0.9 * radius, self.share(room))
            self.mass += part.mass * (index > 0)
            body = self.body(part, velocity=(0, 0, 0))
            if last or self.chance(0.5):
                self.joint(body, last, centre - along * radius, along * radius, room.mass * G)
            last = body

    def joint(self, a, b, anchor, arm, weight):
        kind = self.pick(tp.FixedJoint, tp.BallJoint, tp.HingeJoint, tp.SliderJoint, tp.DistanceJoint)
        options = {"break_force": weight * self.spread(1, 30)} if self.chance(0.15) else {}
        length = float(np.linalg.norm(arm))
        unit = length if kind in (tp.SliderJoint, tp.DistanceJoint) else 1.0
        force = weight * length / unit
        if kind is tp.FixedJoint:
            return self.add(kind(a, b, **options))
        if self.chance(0.3):
            options["stiffness"] = force / unit * self.spread(0.3, 30)
            options["damping"] = options["stiffness"] * length / self.speed * self.pick(0, 1)
        if kind is tp.BallJoint:
            return self.add(kind(a, b, anchor, swing_limit=self.pick(None, 0.7), **options))
        if self.is_driven and self.chance(0.5):
            rate = unit * self.speed / self.scale * self.spread(0.3, 3)
            options["motor"] = tp.Motor(
                velocity=rate, target=self.pick(None, unit / 2), max_force=force * self.spread(0.3, 3)
            )
        if self.chance(0.5):
            options["limits"] = (0 if kind is tp.DistanceJoint else -unit, unit)
        ends = (
            (anchor + arm / 4, anchor - arm / 4) if kind is tp.DistanceJoint else (anchor, self.direction())
        )
        joint = self.add(kind(a, b, *ends, **options))
        if joint.motor:
            self.motors.append((joint, joint.motor.max_force))
        return joint

    def robot(self, room):
        """One that is not driven is limp."""
        count = int(self.rng.integers(2, 4))
        length = room.radius / (count + 0.5)
        dynamic = not self.is_driven or self.chance(0.6)
        torque = room.mass * G * length * self.spread(0.3, 3) * self.is_driven
        rate = self.speed / room.radius * self.spread(0.03, 0.3)
        links = [tp.Link("base", shape=tp.Sphere(0.4 * length), mass=room.mass / (count + 1))]
        links += [
            tp.Link(
                f"link{index}",
                joint=self.pick("revolute", "continuous"),
                position=(length * (index > 0), 0, 0),
                axis=self.direction(),
                shape=tp.Compound([(tp.Box((length, 0.4 * length, 0.4 * length)), (length / 2, 0, 0))]),
                mass=room.mass / (count + 1),
                max_force=torque,
                max_speed=rate,
            )
            for index in range(count)
        ]
        robot = tp.Robot(
            tp.Skeleton(links),
            room.centre,
            orientation=self.turn().as_quat(),
            q=self.rng.uniform(-1, 1, count),
            target=self.rng.uniform(-2, 2, count),
            dynamic=dynamic,
            fixed_base=not dynamic or self.chance(0.5),
        )
        self.add(robot)
        self.sizes |= {robot.link(link.name): length for link in links}
        if self.is_driven and robot.fixed_base and self.chance(0.5):
            self.add(tp.Reach(robot, links[-1].name, room.centre + self.direction() * length))
        if dynamic:
            self.motors.append((robot, torque))
        else:
            self.drive = max(self.drive, count * rate * room.radius)

    def holds(self, room, points, held):
        """Options that pin some of the points, or not."""
        if self.chance(0.6):
            return {"velocity": self.throw()}
        if self.is_driven and self.chance(0.5):
            sway = self.sway(room)
            return {"pins": held, "pin_motion": lambda time: points[held] + sway(time)}
        return {"pins": held}

    def hang(self, room, item, points, index):
        """Perhaps tie a body to a point. It is on the far side from all the others, and within the room."""
        if self.chance(0.3):
            outwards = (points[index] - room.centre) / math.dist(points[index], room.centre)
            load = Room(room.centre + 0.88 * room.radius * outwards, 0.12 * room.radius, self.share(room))
            self.mass += load.mass
            end = self.pick(math.inf, self.dt * self.rng.integers(10, FRAMES))
            self.add(tp.Attachment(item, [index], self.body(load, velocity=(0, 0, 0)), during=(0, end)))

    def cloth(self, room):
        side, count, turn = room.radius, int(self.rng.integers(3, 8)), self.turn()
        is_closed = self.chance(0.15)
        mesh = self.polyhedron(0.7 * side) if is_closed else tp.grid((side, side), (count, count))
        stretch = room.mass * G / side * self.spread(10, 3000)
        fabric = tp.Fabric(
            density=room.mass / side**2 / (4 if is_closed else 1),
            stretch=stretch,
            bend=room.mass * G * side * self.spread(1e-5, 1e-2),
            thickness=side * self.spread(0.004, 0.03),
            tear_strain=self.spread(0.05, 0.5) if self.chance(0.15) else None,
        )
        points = room.centre + turn.apply(np.array(mesh.vertices))
        pressure = stretch / side * self.spread(0.003, 0.1) * is_closed
        self.hidden += pressure * room.radius**3
        cloth = tp.Cloth(
            mesh,
            fabric=fabric,
            position=room.centre,
            orientation=turn.as_quat(),
            pressure=pressure,
            friction=self.friction(),
            **self.holds(room, points, [0, count - 1][: self.pick(1, 2)]),
        )
        self.add(cloth, side)
        self.hang(room, cloth, points, len(points) - 1)
        if self.is_driven and not is_closed and self.chance(0.2):
            seconds = side / self.speed * self.spread(3, 10)
            self.drive = max(self.drive, side / seconds)
            self.add(tp.Seam(cloth, [1], cloth, [len(points) - 2], seconds=seconds))

    def rope(self, room):
        along = np.linspace(-1, 1, self.rng.integers(4, 16))
        coil = self.pick(0, 0.3)
        line = np.column_stack([0.6 * along, coil * np.cos(3 * along), coil * np.sin(3 * along)])
        points = room.centre + room.radius * self.turn().apply(line)
        length, radius = (
            np.linalg.norm(np.diff(points, axis=0), axis=1).sum(),
            room.radius / self.spread(15, 60),
        )
        own = self.share(room)
        density = own / (math.pi * radius**2 * length)
        rope = tp.Rope(
            points,
            radius=radius,
            density=density,
            end_mass=room.mass - min(own, room.mass),
            youngs_modulus=self.pick(None, room.mass * G / radius**2 * self.spread(30, 1e5)),
            friction=self.friction(),
            **self.holds(room, points, [0, 1][: self.pick(1, 2)]),
        )
        self.add(rope, 2 * room.radius)
        self.hang(room, rope, points, len(points) - 1)

    def soft_body(self, room):
        sides, turn = self.rng.uniform(0.4, 1, 3), self.turn()
        sides *= 1.4 * room.radius / np.linalg.norm(sides)
        mesh, options = tp.tet_box(sides, self.rng.integers(1, 4, 3)), {}
        if self.chance(0.2):
            mesh, options = tp.Mesh(CORNERS * sides, ConvexHull(CORNERS).simplices), {"cells": 3}
        points = room.centre + turn.apply(np.array(mesh.vertices))
        body = tp.SoftBody(
            mesh,
            youngs_modulus=room.mass * G / room.radius**2 * self.spread(30, 1e5),
            poisson_ratio=self.rng.uniform(0, 0.49),
            density=room.mass / sides.prod(),
            position=room.centre,
            orientation=turn.as_quat(),
            friction=self.friction(),
            **options,
            **self.holds(room, points, [0, 1][: self.pick(1, 2)]),
        )
        self.add(body, room.radius)
        self.hang(room, body, points, len(points) - 1)

    def lattice(self, room, count, jitter):
        """Sites, and their spacing."""
        spacing = 0.8 * room.radius / count
        sites = np.indices((count,) * 3).reshape(3, -1).T - (count - 1) / 2
        return room.centre + spacing * (sites + self.rng.uniform(-jitter, jitter, sites.shape)), spacing

    def particles(self, room):
        points, spacing = self.lattice(room, 2, 0.2)
        mass, integrator, is_sprung = room.mass / len(points), self.pick(*INTEGRATORS), self.chance(0.5)
        particles = tp.Particles(
            points,
            velocities=[self.throw() for _ in points],
            mass=mass,
            radius=spacing * self.spread(0.05, 0.3),
            integrator=integrator,
            pins=[0][: is_sprung and self.chance(0.4)],
            **self.surface(),
        )
        self.add(particles, room.radius)
        if is_sprung:
            pairs = [(a, b) for a in range(8) for b in range(a) if a == b + 1 or self.chance(0.3)]
            stiffness = room.mass * G / spacing * self.spread(1, 100)
            # These two amplify a vibration that is not damped, as the manual says.
            damping = 0.3 if integrator in ("euler", "rk2") else self.pick(0, 0.3)
            self.add(tp.Springs(particles, pairs, stiffness, damping=damping * math.sqrt(stiffness * mass)))
            self.hang(room, particles, points, len(points) - 1)
        if integrator == "euler":  # in a step h, a falling mass gains m·(g·h)²/2
            self.works.append(lambda sim: room.mass * (G * self.dt) ** 2 / sim.solver.substeps)
        self.pour(particles, mass, spacing)

    def grains(self, room):
        points, spacing = self.lattice(room, int(self.rng.integers(2, 5)), 0.05)
        mass = room.mass / len(points)
        cohesion = self.pick(0, 0, mass * G / spacing**2 * self.spread(0.1, 3))
        self.hidden += len(points) * cohesion * spacing**3
        grains = tp.Grains(
            points,
            spacing * self.rng.uniform(0.35, 0.45, len(points)),
            density=mass / (4 / 3 * math.pi * (0.4 * spacing) ** 3),
            cohesion=cohesion,
            velocities=self.throw(),
            **self.surface(),
        )
        self.pour(self.add(grains, room.radius), mass * (0.45 / 0.4) ** 3, spacing)

    def fluid(self, room):
        points, spacing = self.lattice(room, int(self.rng.integers(3, 6)), 0)
        mass = room.mass / len(points)
        cohesion = self.pick(0, 0, mass * G / spacing * self.spread(0.03, 1))
        self.hidden += 6 * cohesion * room.radius**2
        fluid = tp.Fluid(
            points,
            spacing,
            density=mass / spacing**3,
            viscosity=mass / spacing**2 * self.speed * self.spread(1e-5, 0.3),
            vorticity=self.pick(0, 0, 0.5),
            cohesion=cohesion,
            velocities=self.throw(),
            friction=self.friction(),
        )
        self.pour(self.add(fluid, room.radius), mass, spacing)

    def pour(self, matter, mass, spacing):
        """Perhaps add an emitter, over all that is there. `mass` is that of its heaviest particle."""
        if not (self.is_driven and self.chance(0.5)):
            return
        radius, speed = 0.3 * self.scale, self.speed * self.spread(0.3, 1)
        top = max(room.centre[2] + room.radius for room in self.rooms) + radius
        self.rooms.append(Room(np.array([0, 0, top]), radius, 0))
        rate = speed / spacing * self.spread(0.3, 2)
        emitter = tp.Emitter(
            matter,
            (0, 0, top),
            (0, 0, -speed),
            rate,
            stop=20 / rate,
            lifetime=self.pick(math.inf, 40 * self.dt),
            spread=self.pick(0, 0.3),
        )
        self.add(emitter)
        self.mass += 20 * mass
        brought = math.ceil(rate * self.dt) * mass * (speed**2 / 2 + G * top)
        self.works.append(lambda sim: brought * (sim.time <= emitter.stop + 2 * self.dt))

    def forces(self):
        if self.chance(0.15):
            self.add(
                tp.Drag(
                    linear=self.speed / self.scale * self.spread(0.01, 3),
                    quadratic=self.pick(0, 0.3 / self.scale),
                )
            )
        if self.chance(0.1) and not any(isinstance(item, tp.Emitter) for item in self.scene.objects):
            strength = G * self.scale**2 * self.rng.uniform(-1, 1)
            if self.chance(0.5):
                self.add(tp.Attractor((0, 0, self.scale), strength, softening=self.scale))
            else:
                self.add(tp.MutualGravity(abs(strength) / self.mass, softening=self.scale))
        if self.chance(0.2):
            speed = self.speed * self.spread(0.3, 3) * self.is_driven
            wind = self.add(tp.Wind(speed * self.direction(), turbulence=self.pick(0, 0.3) * self.is_driven))
            # A drag of k·|w − v|² does work at the rate 4/27·k·w³ at most. The rest is for lift.
            area = sum(math.pi * room.radius**2 for room in self.rooms)
            power = wind.density * area * (speed * (1 + wind.turbulence)) ** 3 / 2
            self.works.append(lambda sim: power * self.dt)
        if self.is_driven and self.chance(0.1):
            self.add(tp.Force(whirl))
            self.works.append(lambda sim: WHIRL * self.dt * math.sqrt(2 * self.mass * sim.energy().kinetic))
