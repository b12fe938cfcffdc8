import pytest
import torch

from robotnav_trainer.algorithms import Recipe, learner_named
from robotnav_trainer.algorithms._replay import Replay, Step
from robotnav_trainer.algorithms.sac import Actor

LEARNERS = ["sac"]
RECIPE = Recipe(actor_inputs=1, critic_inputs=1, actions=1, actor_hidden=(32, 32), critic_hidden=(32, 32))


@pytest.fixture(autouse=True)
def _seeded_on_one_thread():
    torch.set_num_threads(1)
    torch.manual_seed(0)


@pytest.mark.parametrize("name", LEARNERS)
def test_it_learns_to_bring_a_point_to_the_origin(name):
    """The reward depends on the position before the action, so only bootstrapping can tell a good action."""
    learner, positions, no = learner_named(name)(RECIPE), torch.zeros(32, 1), torch.zeros(32, dtype=torch.bool)
    replay = Replay(20_000, Step(positions, no, no, no, positions), return_steps=1, discount=0.8)
    for optimiser in learner.optimisers:
        optimiser.param_groups[0]["lr"].fill_(3e-3)
    for count in range(500):
        with torch.no_grad():
            actions = learner.actor.explore(positions, torch.randn(32, 1))
        rewards, restarted = -positions.abs()[:, 0], no | (count % 6 == 0)
        positions = torch.rand(32, 1) * 4 - 2 if restarted[0] else positions + 0.5 * actions
        replay.add(Step(actions, rewards, restarted, no, positions))
        if count > 20:
            learner.update([replay.sample(128)])
    positions = torch.linspace(-2, 2, 21)[:, None]
    for _ in range(8):
        positions = positions + 0.5 * learner.actor(positions)
    assert positions.abs().max() < 0.2


def test_the_log_probability_is_that_of_a_squashed_normal():
    actor, features = Actor(RECIPE), torch.randn(50, 1)
    mean, one_above = (actor.sample(features, torch.full((50, 1), z))[0].atanh() for z in (0.0, 1.0))
    normal = torch.distributions.Normal(mean, one_above - mean)
    squashed = torch.distributions.TransformedDistribution(normal, [torch.distributions.TanhTransform()])
    actions, log_probability = actor.sample(features, torch.randn(50, 1).clamp(-2, 2))
    assert torch.allclose(log_probability, squashed.log_prob(actions), atol=1e-3)
    assert torch.allclose(actor(features), mean.tanh(), atol=1e-6)


@pytest.mark.parametrize("name", LEARNERS)
def test_an_update_stays_on_its_device_and_reads_nothing_back(name, monkeypatch):
    """A CUDA graph needs both. PyTorch's meta device has no values to read, and refuses tensors from the CPU."""
    monkeypatch.setattr(torch.optim.Adam, "step", lambda self: None)  # it has no fused kernel there
    with torch.device("meta"):
        learner = learner_named(name)(RECIPE)
    like = Step(*[torch.zeros(4, 1)] * 5)
    metrics = learner.update([Replay(1000, like, 3, 0.9, "meta").sample(16)])
    assert {metric.device.type for metric in metrics.values()} == {"meta"}
