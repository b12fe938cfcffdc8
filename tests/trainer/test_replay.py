import pytest
import torch

from robotnav_trainer.algorithms._replay import Replay
from robotnav_trainer.algorithms._stepping import Step


def step(number, reward=1.0, restarted=False, terminated=False):
    """Of one environment. Its action and the observation that it ends with are its number."""
    values = torch.tensor([[float(number)]])
    return Step(values, torch.tensor([reward]), torch.tensor([restarted]), torch.tensor([terminated]), values)


def samples(replay):
    return {
        int(action): [float(x) for x in (seen, *rest)] for seen, action, *rest in zip(*replay.sample(2000), strict=True)
    }


def test_returns_stop_at_the_end_of_an_episode_and_bootstrap_only_through_a_timeout():
    replay = Replay(100, step(0), return_steps=3, discount=0.5)
    steps = [step(0, 99, restarted=True), step(1, 1), step(2, 2), step(3, 4), step(4, 8, terminated=True)]
    steps += [step(5, 99, restarted=True), step(6, 1), step(7, 2), step(8, 99, restarted=True)]
    for each in steps + [step(number) for number in range(9, 14)]:
        replay.add(each)
    assert samples(replay) == {
        1: [0, 1 + 1 + 1, 0.125, 3],
        2: [1, 2 + 2 + 2, 0, 4],
        3: [2, 4 + 4, 0, 4],
        4: [3, 8, 0, 4],
        6: [5, 1 + 1, 0.25, 7],
        7: [6, 2, 0.5, 7],
        9: [8, 1.75, 0.125, 11],
    }


@pytest.mark.parametrize("added", [30, 31, 77])
def test_a_full_ring_keeps_the_latest_steps_whole_and_survives_saving(added):
    replay, restored = (Replay(30, step(0), return_steps=2, discount=1.0) for _ in range(2))
    for number in range(added):
        replay.add(step(number, number))
    for rows in replay.oldest_first():
        restored.add_round(rows)
    expected = {n: [n - 1, 2 * n + 1, 1, n + 1] for n in range(added - 29, added - 3)}
    assert samples(replay) == samples(restored) == expected
