"""A slice of the random scenes, and proof that their checks can fail. `chaos.py` runs any number."""

import chaos
import pytest
from random_scenes import RandomScene

import taichi_phys as tp

BODIES = 281
"""A seed with only rigid bodies, on which nothing does work."""

PINCH = 404
"""A robot of 3 kg presses a cloth of 63 g into a trough, with much friction."""


@pytest.mark.parametrize("seed", [BODIES, PINCH, 5, 13, 22])
def test_a_random_scene_stays_sound(seed):
    assert chaos.fault_of(seed) is None


def test_a_push_that_is_not_in_the_budget_is_energy_from_nowhere():
    made = RandomScene(BODIES)
    with tp.Simulation(made.scene) as sim:
        ledger = chaos.Ledger(made, sim)
        body = sim[max(made.sizes, key=lambda item: item.mass)]
        body.velocity = body.velocity * 2 + (0, 0, made.speed)
        ledger.update()
    assert ledger.gain > chaos.MOST_GAIN * ledger.stake


def test_a_body_that_ignores_the_ground_is_found_under_it():
    made = RandomScene(BODIES)
    made.add(
        tp.RigidBody(tp.Sphere(made.scale), position=(9 * made.scale, 0, made.scale), ignores=0), made.scale
    )
    with pytest.raises(chaos.Fault, match="under the ground"):
        chaos.check(made)


def test_a_scene_that_takes_too_long_is_reported_and_the_next_is_run():
    assert list(chaos.faults([3, 4], limit=0.01)) == [
        (seed, "it was not done after 0.01 s") for seed in (3, 4)
    ]
