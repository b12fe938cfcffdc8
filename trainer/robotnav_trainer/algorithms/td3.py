"""Twin delayed deep deterministic policy gradient (Fujimoto et al., 2018)."""

import copy

import torch
from torch import Tensor, nn

from robotnav_trainer.algorithms import Recipe
from robotnav_trainer.algorithms._networks import Critics, adam, descend, fit, follow, perceptron
from robotnav_trainer.algorithms._off_policy import ReplayLoop, shaping_for
from robotnav_trainer.algorithms._replay import Batch
from robotnav_trainer.algorithms._stepping import Layout

DEFAULTS = {"critic_updates": 2}
"""The actor learns once a round, so this is the paper's delay."""
_SATURATION_COST = 1e-3
"""Without it the actor runs into the flat ends of tanh while the critic is still wrong, and stays there."""


class Actor(nn.Module):
    def __init__(self, layout: Layout, recipe: Recipe) -> None:
        super().__init__()
        self._noise = recipe.policy_noise
        self.layers = perceptron(layout.actor_inputs, *recipe.actor_hidden, layout.actions)

    def forward(self, features: Tensor) -> Tensor:
        return torch.tanh(self.layers(features).float())

    def explore(self, features: Tensor, noise: Tensor) -> Tensor:
        return (self(features) + self._noise * noise).clamp(-1, 1)


class Learner:
    LOOP = ReplayLoop
    CRITICS = 2
    SMOOTHING_DEVIATIONS = 2.5
    """Where the noise on the target's action is cut off."""

    def __init__(self, layout: Layout, recipe: Recipe) -> None:
        self._layout, self._recipe = layout, recipe
        self.actor = Actor(layout, recipe)
        self.critics = Critics(layout.critic_inputs + layout.actions, recipe.critic_hidden, self.CRITICS)
        self._target_actor = copy.deepcopy(self.actor).requires_grad_(False)
        self._target_critics = copy.deepcopy(self.critics).requires_grad_(False)
        self._learning = nn.ModuleList([self.actor, self.critics])
        self._targets = nn.ModuleList([self._target_actor, self._target_critics])
        self.networks = nn.ModuleDict({"learning": self._learning, "targets": self._targets})
        self.networks.update(shaping_for(layout, recipe))
        self.optimisers = [adam(self.critics), adam(self.actor)]

    def update(self, batches: list[Batch]) -> dict[str, Tensor]:
        """The critics learn from every batch, and the actor from the last."""
        critic_optimiser, actor_optimiser = self.optimisers
        seen = self._layout.actor_inputs
        for batch in batches:
            with torch.no_grad():
                noise = torch.randn_like(batch.actions).clamp(-self.SMOOTHING_DEVIATIONS, self.SMOOTHING_DEVIATIONS)
                next_actions = self._target_actor.explore(batch.next_observations[:, :seen], noise)
                next_values = self._target_critics(batch.next_observations, next_actions).amin(dim=0)
            critic_loss = fit(self.critics, critic_optimiser, batch, next_values)

        unbounded = self.actor.layers(batch.observations[:, :seen]).float()
        value = self.critics(batch.observations, torch.tanh(unbounded))[0].mean()
        descend(actor_optimiser, _SATURATION_COST * unbounded.square().mean() - value)

        follow(self._targets, self._learning, self._recipe.target_rate)
        return {"critic_loss": critic_loss, "value": value}
