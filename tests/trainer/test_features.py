import math

import numpy as np
import pytest
import torch

from robotnav.profile import load_profile
from robotnav_trainer.features import Features
from robotnav_trainer.sim.batch import spec_for

SPEC = spec_for(load_profile("create2"))
ANGLES_RAD = SPEC.sectors.centres_rad


def wall_ahead(distance_m):
    return torch.tensor(np.minimum(distance_m / np.maximum(np.cos(ANGLES_RAD), 1e-6), 5.6), dtype=torch.float32)[None]


def test_a_thin_leg_shuts_every_direction_in_which_the_body_would_hit_it():
    sectors_m = torch.full((1, 57), 5.6)
    sectors_m[0, 28] = 0.6
    lanes_m = Features(SPEC)._lanes_m(sectors_m)[0].numpy()
    passes_at_m = 0.6 * np.abs(np.sin(ANGLES_RAD))
    assert lanes_m[(passes_at_m < 0.2) & (np.abs(ANGLES_RAD) < 1)] == pytest.approx(0.6)
    assert (lanes_m[passes_at_m > 0.3] > 5).all()


def test_a_wall_that_comes_closer_shows_as_motion_and_one_that_is_driven_at_does_not():
    features, heading = Features(SPEC), torch.tensor([[math.pi / 2]])
    driven_at = features._intrusion(wall_ahead(1.2), torch.tensor([[0, 0.3, 0]]), heading, wall_ahead(1.5))
    approaching = features._intrusion(wall_ahead(1.2), torch.zeros(1, 3), heading, wall_ahead(1.5))
    assert driven_at.max() == 0
    assert approaching.max() > 1


def test_only_an_unguided_robot_minds_its_trail():
    features = Features(SPEC)

    def after(steps, guided):
        state = torch.zeros(1, features.state_size)
        seen = (
            wall_ahead(1.5),
            torch.tensor([[4.0, 0]]),
            torch.zeros(1, 2),
            torch.zeros(1, 3),
            torch.tensor([[guided]]),
        )
        for _ in range(steps):
            values, state = features(*seen, state)
        return values

    assert (after(60, 0.0) - after(3, 0.0)).abs().max() > 0.3
    assert torch.equal(after(60, 1.0), after(3, 1.0))


@pytest.mark.parametrize(
    ("speed_m_s", "goal_m", "guided", "nudged"),
    [(0, 3, 0, True), (0.3, 3, 0, False), (0, 0.8, 0, False), (0, 3, 1, False)],
)
def test_only_an_unguided_robot_that_stalls_away_from_its_goal_is_nudged(speed_m_s, goal_m, guided, nudged):
    training, driving = Features(SPEC), Features(SPEC).eval()
    state, differs = torch.zeros(1, training.state_size), []
    for step in range(40):
        pose = torch.tensor([[speed_m_s * step * SPEC.period_s, 0, 0]])
        seen = (
            torch.full((1, 57), 2.0),
            torch.tensor([[goal_m, 0.0]]),
            torch.zeros(1, 2),
            pose,
            torch.tensor([[guided]]),
        )
        (taught, next_state), (shown, _) = training(*seen, state), driving(*seen, state)
        state = next_state
        differs.append(not torch.equal(taught, shown))
    assert differs == [False] * 31 + [nudged] * 9
