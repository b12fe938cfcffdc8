import gymnasium
import pytest
import torch

from robotnav_trainer.algorithms import Recipe, learner_named
from robotnav_trainer.algorithms._replay import Replay, Step
from robotnav_trainer.algorithms.sac import Actor

LEARNERS = ["sac", "td3", "ddpg"]
RECIPE = Recipe(1, 1, 1, (32, 32), (32, 32), target_rate=0.05, policy_noise=0.3)


@pytest.fixture(autouse=True)
def _seeded_on_one_thread():
    torch.set_num_threads(1)
    torch.manual_seed(0)


@pytest.mark.parametrize("name", LEARNERS)
def test_it_solves_the_pendulum(name):
    """A random policy gets about -1,200 an episode, and the best about -150."""
    pendulums, learner = (
        gymnasium.make_vec("Pendulum-v1", 16),
        learner_named(name)(Recipe(3, 3, 1, (64, 64), (64, 64), 0.05, 0.3)),
    )
    seen, no = torch.from_numpy(pendulums.reset(seed=0)[0]), torch.zeros(16, dtype=torch.bool)
    first = Step(torch.zeros(16, 1), no, ~no, no, seen)
    replay, ended = Replay(50_000, first, return_steps=3, discount=0.97), no
    replay.add(first)
    for optimiser in learner.optimisers:
        optimiser.param_groups[0]["lr"].fill_(3e-3)
    for count in range(1600):
        with torch.no_grad():
            actions = learner.actor.explore(seen, torch.randn(16, 1))
        seen, rewards, _, truncated = map(torch.as_tensor, pendulums.step(2 * actions.numpy())[:4])
        replay.add(Step(actions, rewards / 20, ended, no, seen))
        ended = truncated
        if count > 100:
            learner.update([replay.sample(128)])
    seen, total = pendulums.reset(seed=1)[0], 0
    for _ in range(200):
        seen, rewards, *_ = pendulums.step(2 * learner.actor(torch.from_numpy(seen)).detach().numpy())
        total += rewards.mean()
    assert total > -250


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
