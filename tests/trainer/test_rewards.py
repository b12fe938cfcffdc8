import numpy as np
import pytest

from robotnav.errors import InputError
from robotnav.profile import load_profile
from robotnav_trainer.rewards import Transition, combined, reward_named
from robotnav_trainer.rewards._terms import information_potential, information_shaping, progress
from robotnav_trainer.sim.batch import EXAM, BatchSimulator
from robotnav_trainer.sim.course import validation_course

DISCOUNT = 0.97


def episode(route_m, new_cells=None, ending=None, gap_m=0.3):
    """One robot's steps side by side, as if they were a batch. `new_cells` has one more entry than `route_m`."""
    route_m = np.array(route_m, float)
    cells = np.zeros(len(route_m) + 1) if new_cells is None else np.array(new_cells, float)
    last = np.arange(len(route_m) - 1) == len(route_m) - 2
    return Transition(
        restarted=last & False,
        arrived=last & (ending == "arrived"),
        collided=last & (ending == "collided"),
        timed_out=last & (ending == "timed out"),
        distance_m=(route_m[:-1], route_m[1:]),
        route_m=(route_m[:-1], route_m[1:]),
        new_cells=(cells[:-2], cells[1:-1], cells[2:]),
        gap_m=np.full(len(last), gap_m),
        full_step_m=0.1,
    )


def discounted(rewards, discount=DISCOUNT):
    return float(rewards @ discount ** np.arange(len(rewards)))


def test_combined_by_hand():
    # 5 cm is half a step at top speed; the potential goes from 1 - 4/8 to 1 - 8/10; 7.5 cm is half a near miss.
    step = episode([3.0, 2.95], [3, 7, 9], gap_m=0.075)
    assert combined.reward(step, 0.9) == pytest.approx([-0.2 - 0.25 + 0.5 + 0.2 * (0.9 * 0.2 - 0.5)])
    assert combined.reward(episode([1, 1], ending="arrived"), 0.9) == pytest.approx([19.8])
    assert combined.reward(episode([1, 1], ending="collided"), 0.9) == pytest.approx([-35.2])


def test_the_information_potential_is_bounded_where_the_printed_one_is_not():
    assert information_potential(np.array([500.0, 0, 3]), np.array([0.0, 499, 3])) == pytest.approx([-1, 0.998, 0])


def test_progress_sums_to_zero_around_a_loop():
    route_m = np.random.default_rng(0).uniform(0, 20, 50)
    assert progress(episode([*route_m, route_m[0]])).sum() == pytest.approx(0, abs=1e-9)


def test_progress_sums_to_zero_over_laps_driven_in_the_simulator():
    profile = load_profile("create2")
    simulator = BatchSimulator(profile, validation_course(profile.body, 16), 16, 0, EXAM)
    totals, poses = [], []
    for _ in range(200):  # circles 0.2 m across
        totals.append(progress(simulator.step(np.tile(np.float32([0.1, 1.0]), (16, 1)))))
        poses.append(simulator.poses())
    totals, poses, running = np.cumsum(totals, axis=0), np.array(poses), simulator.episodes["outcome"] == 0
    lapped = 10 + 157  # five laps of 2 pi seconds, to within 16 ms
    assert running.sum() >= 8
    assert np.abs(poses[lapped] - poses[10])[running, :2].max() < 0.005
    assert np.ptp(totals, axis=0)[running].min() > 1
    assert np.abs(totals[lapped] - totals[10])[running].max() < 0.1


@pytest.mark.parametrize("ending", ["arrived", "collided", "timed out"])
def test_discounted_information_shaping_telescopes_to_its_end_points(ending):
    cells = [4, 9, *np.random.default_rng(1).integers(0, 60, 28), 5, 7]
    shaping = information_shaping(episode(np.ones(31), cells, ending), DISCOUNT)
    first, last = 1 - 5 / 10, (1 - 6 / 8) * (ending == "timed out")
    assert discounted(shaping) == pytest.approx(DISCOUNT**30 * last - first)


@pytest.mark.parametrize("discount", [0.9, 0.97, 0.99])
@pytest.mark.parametrize("distance_m", [0.4, 3.0, 25.0])
def test_loitering_never_beats_arriving(distance_m, discount):
    random = np.random.default_rng(2)
    direct_m = np.arange(distance_m, 0.19, -0.1)

    def worth(route_m, ending):
        cells = [0, 0, *random.integers(0, 500, len(route_m) - 1)]  # the loiterer may map all that it likes
        return discounted(combined.reward(episode(route_m, cells, ending), discount), discount)

    arriving = worth(direct_m, "arrived")
    for _ in range(100):
        pause = random.integers(0, min(len(direct_m) - 1, 30))
        away_m = np.cumsum(random.uniform(0, 0.1, random.integers(1, 100))) * random.integers(2)
        stroll_m = direct_m[pause] + np.concatenate([away_m, away_m[-2::-1], [0]])
        before_m = direct_m[: pause + 1]
        assert worth([*before_m, *stroll_m, *direct_m[pause + 1 :]], "arrived") < arriving
        assert worth([*before_m, *np.tile(stroll_m, 40)], "timed out") < arriving


def test_rewards_are_chosen_by_name():
    assert reward_named("Combined") is combined.reward
    with pytest.raises(InputError, match=r"no reward named 'best'.*combined"):
        reward_named("best")
