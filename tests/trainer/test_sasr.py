import pytest
import torch

from robotnav_trainer.algorithms import Recipe, _success_rate
from robotnav_trainer.algorithms._replay import Replay
from robotnav_trainer.algorithms._stepping import Ending, Layout, Step
from robotnav_trainer.algorithms._success_rate import SuccessRate


@pytest.fixture
def success_rate(monkeypatch):
    monkeypatch.setattr(_success_rate, "BURN_IN_PLACES", 0)

    def make(**settings):
        recipe = Recipe(**{"sasr_retention": 1, "sasr_bandwidth": 0.5, "sasr_features": 512} | settings)
        return SuccessRate(Layout(3, 3, 1, place=slice(1, 3)), recipe)

    return make


def ended(*arrivals):
    return [Ending(row, arrived, False, 0.0) for row, arrived in enumerate(arrivals) if arrived is not None]


def test_the_stores_give_the_direct_sum_over_the_places_of_ended_episodes_and_do_not_grow(success_rate):
    rate, seen, asked = success_rate(), torch.randn(40, 3, 3), torch.randn(7, 2)
    shapes = [value.shape for value in rate.state_dict().values()]
    for time, observations in enumerate(seen):
        rate.count(observations, {19: ended(True, False, None), 39: ended(False, True, None)}.get(time, []))
    stored = torch.cat([seen[:20, 0], seen[20:, 1]]), torch.cat([seen[20:, 0], seen[:20, 1]])
    direct = [
        [sum((rate.features(each[1:]) @ rate.features(at)) ** 2 for each in store) for at in asked] for store in stored
    ]
    assert torch.allclose(rate.counts(asked), torch.tensor(direct), rtol=1e-3)
    assert [value.shape for value in rate.state_dict().values()] == shapes


def test_a_count_follows_a_gaussian_kernel(success_rate):
    rate = success_rate(sasr_features=4096)
    rate.count(torch.zeros(1, 3), ended(True))
    counts = rate.counts(torch.tensor([[0.0, 0], [0.5, 0], [0, 3]]))[0]
    assert counts.tolist() == pytest.approx([1, 0.368, 0], abs=0.05)  # exp(-d^2 / h^2)


def test_a_tenth_of_the_places_is_kept_and_a_store_counts_only_after_its_burn_in(success_rate, monkeypatch):
    rate = success_rate(sasr_retention=0.1)
    for time in range(100):
        rate.count(torch.zeros(1, 3), ended(True) if time == 99 else [])
    assert rate.sizes.tolist() == [10, 0]
    monkeypatch.setattr(_success_rate, "BURN_IN_PLACES", 10)
    assert not rate.counts(torch.zeros(1, 2)).any()


def test_each_bonus_is_a_fresh_beta_draw(success_rate):
    rate = success_rate(sasr_features=4096)
    rate.count(torch.zeros(10, 3), ended(*[True] * 8, False, False))
    draws = rate(torch.zeros(500, 2)) / rate.top_bonus
    assert (draws.mean(), draws.std()) == pytest.approx((0.75, 0.12), abs=0.02)  # Beta(9, 3)


@pytest.mark.parametrize("discount", [0.9, 0.97, 0.999])
def test_the_largest_bonus_for_ever_is_worth_less_than_arriving(success_rate, discount):
    assert success_rate(discount=discount, sasr_weight=0.99).top_bonus / (1 - discount) < 100 * 0.05


def test_the_replay_pays_the_bonus_of_the_place_that_each_step_began_at():
    class PlaceAsBonus:
        place = slice(0, 1)

        def __call__(self, places):
            return places[..., 0]

    steps = [Step(*torch.tensor([0.0, 0, number == 0, 0, number])[:, None, None]) for number in range(12)]
    replay = Replay(100, steps[0], return_steps=2, discount=0.5)
    for step in steps:
        replay.add(step)
    batch = replay.sample(50, bonus=PlaceAsBonus())
    assert torch.equal(batch.returns, batch.observations + 0.5 * (batch.observations + 1))
