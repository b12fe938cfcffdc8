"""a3cNav (Mirowski et al., 2017): asynchronous advantage actor-critic, with two LSTMs and depth prediction."""

from torch import Tensor

from robotnav_trainer.algorithms import Recipe
from robotnav_trainer.algorithms._networks import adam
from robotnav_trainer.algorithms._on_policy import Rollout, advantages, standardised
from robotnav_trainer.algorithms._recurrent import Networks
from robotnav_trainer.algorithms._stepping import Layout
from robotnav_trainer.algorithms._workers import WorkerLoop

DEFAULTS = {"epochs": 1, "actor_hidden": (128,), "critic_hidden": (64,), "gae_lambda": 0.9}
_CRITIC_WEIGHT = 0.5


class Learner:
    LOOP = WorkerLoop
    RECURRENT = True

    def __init__(self, layout: Layout, recipe: Recipe) -> None:
        self._recipe = recipe
        self.networks = Networks(layout, recipe)
        self.actor = self.networks["actor"]
        self.optimisers = [adam(self.networks)]

    def loss(self, own: Networks, rollout: Rollout) -> tuple[Tensor, dict[str, Tensor]]:
        """Eq. 1 of the appoNav paper, of a worker's own copy of the networks."""
        recipe, steps, lived = self._recipe, rollout.steps, rollout.lived
        hidden, values, depth_error = own.unroll(steps, rollout.memory[0])
        advantage = advantages(steps.rewards[1:], values.detach(), steps, recipe)[lived]
        values = values[:-1][lived]
        critic_loss = (values.detach() + advantage - values).square().mean()
        policy = own.get_submodule("actor.head").distribution(hidden[:-1][lived])  # type: ignore[operator]
        now, earlier = policy.log_prob(rollout.draws[lived]), rollout.log_probabilities[lived]
        entropy = policy.entropy().mean()
        loss = _CRITIC_WEIGHT * critic_loss + recipe.depth_weight * depth_error - recipe.entropy_weight * entropy
        metrics = {"critic_loss": critic_loss, "value": values.mean(), "entropy": entropy, "depth_loss": depth_error}
        return loss - self.objective(now, earlier, standardised(advantage)), metrics

    def objective(self, log_probabilities: Tensor, earlier: Tensor, advantage: Tensor) -> Tensor:
        return (log_probabilities * advantage).mean()
