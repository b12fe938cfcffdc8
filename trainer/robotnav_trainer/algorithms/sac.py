"""Soft actor-critic (Haarnoja et al., 2018), with a tuned temperature and critics that may see more than the actor."""

import copy
import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from robotnav_trainer.algorithms import Recipe
from robotnav_trainer.algorithms._networks import Critics, adam, descend, fit, follow, perceptron
from robotnav_trainer.algorithms._off_policy import ReplayLoop, shaping_for
from robotnav_trainer.algorithms._replay import Batch
from robotnav_trainer.algorithms._stepping import Layout

INITIAL_TEMPERATURE = 0.02
ENTROPY_PER_ACTION = -0.1


class Actor(nn.Module):
    def __init__(self, layout: Layout, recipe: Recipe) -> None:
        super().__init__()
        self._actions = layout.actions
        self.layers = perceptron(layout.actor_inputs, *recipe.actor_hidden, 2 * layout.actions)

    def forward(self, features: Tensor) -> Tensor:
        return torch.tanh(self.layers(features)[:, : self._actions])

    def explore(self, features: Tensor, noise: Tensor) -> Tensor:
        return self.sample(features, noise)[0]

    def sample(self, features: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        """Actions (batch, actions) for standard normal `noise`, and their log probabilities (batch, 1)."""
        mean, spread = self.layers(features).float().chunk(2, dim=1)
        log_std = 4 * torch.sigmoid(spread + 1) - 3.5
        unbounded = mean + log_std.exp() * noise
        log_slope = 2 * (math.log(2) - unbounded - functional.softplus(-2 * unbounded))  # of tanh, stably
        log_density = -0.5 * (noise.square() + math.log(math.tau)) - log_std - log_slope
        return torch.tanh(unbounded), log_density.sum(dim=1, keepdim=True)


class Learner:
    LOOP = ReplayLoop

    def __init__(self, layout: Layout, recipe: Recipe) -> None:
        self._layout, self._recipe = layout, recipe
        self.actor = Actor(layout, recipe)
        self.critics = Critics(layout.critic_inputs + layout.actions, recipe.critic_hidden)
        self.log_temperature = nn.Parameter(torch.tensor(math.log(INITIAL_TEMPERATURE)))
        self.targets = copy.deepcopy(self.critics).requires_grad_(False)
        acting = nn.ModuleList([self.actor, nn.ParameterList([self.log_temperature])])
        self.networks = nn.ModuleDict({"acting": acting, "critics": self.critics, "targets": self.targets})
        self.networks.update(shaping_for(layout, recipe))
        self.optimisers = [adam(self.critics), adam(acting)]

    def update(self, batches: list[Batch]) -> dict[str, Tensor]:
        """The critics learn from every batch, and the actor from the last."""
        critic_optimiser, actor_optimiser = self.optimisers
        temperature = self.log_temperature.detach().exp()
        for batch in batches:
            with torch.no_grad():
                next_actions, log_probability = self._sample(batch.next_observations)
                next_values = self.targets(batch.next_observations, next_actions).amin(dim=0)
            critic_loss = fit(self.critics, critic_optimiser, batch, next_values - temperature * log_probability)

        actions, log_probability = self._sample(batch.observations)
        value = self.critics(batch.observations, actions).amin(dim=0).mean()
        entropy = -log_probability.mean()
        temperature_loss = self.log_temperature * (entropy.detach() - ENTROPY_PER_ACTION * self._layout.actions)
        descend(actor_optimiser, temperature_loss - value - temperature * entropy)

        follow(self.targets, self.critics, self._recipe.target_rate)
        return {"critic_loss": critic_loss, "value": value, "entropy": entropy, "temperature": temperature}

    def _sample(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        noise = torch.randn(len(observations), self._layout.actions, device=observations.device)
        return self.actor.sample(observations[:, : self._layout.actor_inputs], noise)
