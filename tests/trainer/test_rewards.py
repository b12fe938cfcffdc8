import numpy as np
import pytest

from robotnav.errors import InputError
from robotnav.profile import load_profile
from robotnav_trainer.rewards import State, Transition, combined, reward_named, shaping
from robotnav_trainer.rewards.progress import route_gained
from robotnav_trainer.sim.batch import EXAM, BatchSimulator
from robotnav_trainer.sim.course import validation_course

DISCOUNT = 0.97


def episode(route_m, new_cells=None, ending=None, gap_m=0.3):
    """One robot's steps side by side, as if they were a batch. `new_cells` has one more entry than `route_m`."""
    route_m = np.array(route_m, float)
    cells = np.zeros(len(route_m) + 1) if new_cells is None else np.array(new_cells, float)
    last = np.arange(len(route_m) - 1) == len(route_m) - 2
    count = len(route_m)
    sectors_m = np.tile([0.4, *[1.75] * 27, 2.0, *[5.0] * 28], (count, 1))
    states = State(route_m, route_m, cells[1:], cells[:-1], *np.tile([[gap_m], [0.4], [-0.9]], count), sectors_m)
    before, after = (State(*(field[part] for field in states)) for part in (slice(-1), slice(1, None)))
    endings = (last & (ending == name) for name in ("restarted", "arrived", "collided", "timed out"))
    return Transition(before, after, *endings, period_s=0.2, max_speed_m_s=0.5)


def discounted(rewards, discount=DISCOUNT):
    return float(rewards @ discount ** np.arange(len(rewards)))


def test_combined_by_hand():
    # 5 cm is half a step at top speed; the potential goes from 1 - 4/8 to 1 - 8/10; 7.5 cm is half a near miss.
    step = episode([3.0, 2.95], [3, 7, 9], gap_m=0.075)
    assert combined.reward(step, 0.9) == pytest.approx([-0.2 - 0.25 + 0.5 + 0.2 * (0.9 * 0.2 - 0.5)])
    assert combined.reward(episode([1, 1], ending="arrived"), 0.9) == pytest.approx([19.8])
    assert combined.reward(episode([1, 1], ending="collided"), 0.9) == pytest.approx([-35.2])


def test_the_information_potential_is_bounded_where_the_printed_one_is_not():
    step = episode([1, 1, 1, 1], [0, 500, 0, 499, 499])
    assert combined.bounded_information(step.after) == pytest.approx([-1, 0.998, 0])
    assert reward_named("information")(step, 0.9) == pytest.approx([-500, 0.998, 0])


# From 4 m to 3.9 m at 0.4 m/s and -0.9 rad/s, with 2 m free ahead and 0.4 m at the side. Eq. 4.7 goes from 0.5 to 0.2.
HU_CLEARANCE = 24 * ((0.4 / 3.5 + 27 * 0.5 + 2 / 3.5 + 28) / 57 - 1)


@pytest.mark.parametrize(
    ("name", "moving", "arrived", "collided", "timed_out"),
    [
        ("sparse", 0, 100, -200, -200),
        ("distance", 0.9 / 3.9 - 0.25, 99.75, -200.25, -200.25 + 0.9 / 3.9),
        ("information", 0.2, 100, -200, -200),
        ("thesis", 0.05, 100, -200, -200),
        ("thesis-full", 0.05 + 2 + 0.4 - 0.9, 100, -200, -200),
        ("invariant", 0.9 * (1 / 3.9 + 0.2) - 0.75, 99.25, -200.75, -200.75 + 0.9 * (1 / 3.9 + 0.2)),
        ("cimurs", 0.2 - 0.45 - 0.3, 80, -100, -0.55),
        ("grando", 0, 100, -10, 0),
        ("hu", 19 + HU_CLEARANCE, 59 + HU_CLEARANCE, 19 + HU_CLEARANCE, 19 + HU_CLEARANCE),
        ("progress", 0.8, 20.8, -34.2, 0.8),
    ],
)
def test_each_reward_by_hand(name, moving, arrived, collided, timed_out):
    steps = [episode([4, 3.9], [3, 7, 9], ending) for ending in (None, "arrived", "collided", "timed out")]
    assert [reward_named(name)(step, 0.9)[0] for step in steps] == pytest.approx([moving, arrived, collided, timed_out])


def test_invariant_shifts_the_return_of_every_way_by_the_same_amount():
    random = np.random.default_rng(3)
    for ending in ("arrived", "collided"):
        steps = episode([5, *random.uniform(1, 9, 20)], [3, 7, *random.integers(0, 500, 20)], ending)
        gain = discounted(reward_named("invariant")(steps, DISCOUNT) - reward_named("sparse")(steps, DISCOUNT))
        assert gain == pytest.approx(-1 / 5 - 0.5)


def test_an_own_reward_and_an_own_potential_plug_in(tmp_path, monkeypatch):
    source = """
def speedy(step, discount): return step.after.speed_m_s
def height(state): return -state.distance_m
def single(step, discount): return 1.0
def broken(step, discount): return step.speed
"""
    (tmp_path / "mine.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    step = episode([4, 3.9])
    assert reward_named("mine:speedy", f"{tmp_path}/mine.py:height")(step, 0.9) == pytest.approx([0.4 - 3.51 + 4])
    complaints = {"mine:single": "each robot", "mine:broken": "speed", "mine:gone": "no reward", "yours:f": "yours"}
    for name, complaint in complaints.items():
        with pytest.raises(InputError, match=complaint):
            reward_named(name)(step, 0.9)


def test_progress_sums_to_zero_around_a_loop():
    route_m = np.random.default_rng(0).uniform(0, 20, 50)
    gains = route_gained(episode([*route_m, route_m[0]]))
    assert (gains.all(), gains.sum()) == (True, pytest.approx(0, abs=1e-9))


def test_progress_sums_to_zero_over_laps_driven_in_the_simulator():
    profile = load_profile("create2")
    simulator = BatchSimulator(profile, validation_course(profile.body, 16), 16, 0, EXAM)
    totals, poses = [], []
    for _ in range(200):  # circles 0.2 m across
        totals.append(route_gained(simulator.step(np.tile(np.float32([0.1, 1.0]), (16, 1)))))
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
    shaped = shaping(combined.bounded_information, episode(np.ones(31), cells, ending), DISCOUNT)
    first, last = 1 - 5 / 10, (1 - 6 / 8) * (ending == "timed out")
    assert discounted(shaped) == pytest.approx(DISCOUNT**30 * last - first)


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
