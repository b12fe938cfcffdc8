"""SASR (Ma et al., 2025): a bonus drawn from how often episodes that passed a place went on to succeed."""

import math

import torch
from torch import Tensor, nn

from robotnav_trainer.algorithms import Recipe
from robotnav_trainer.algorithms._stepping import Ending, Layout

BURN_IN_PLACES = 1000
"""A store counts as empty until it holds more."""


class SuccessRate(nn.Module):
    """With random Fourier features z, the count at s is the sum of (z(s_i) . z(s))^2 over the stored places s_i.

    That equals z(s)' (sum of z(s_i) z(s_i)') z(s), so a store is one matrix, and its cost does not grow.
    """

    frequencies: Tensor
    phases: Tensor
    stores: Tensor
    """(2, features, features): of successes, then of failures."""
    sizes: Tensor

    def __init__(self, layout: Layout, recipe: Recipe) -> None:
        super().__init__()
        self.place, count = layout.place, recipe.sasr_features
        width = len(range(layout.critic_inputs)[layout.place])
        self.top_bonus = recipe.sasr_weight * (1 - recipe.discount) * layout.arrival_reward * layout.reward_scale
        self.register_buffer("frequencies", torch.randn(width, count) / recipe.sasr_bandwidth)
        self.register_buffer("phases", torch.rand(count) * math.tau)
        self.register_buffer("stores", torch.zeros(2, count, count))
        self.register_buffer("sizes", torch.zeros(2))
        self._retention, self._owed = recipe.sasr_retention, 0.0
        self._open_places, self._their_environments = torch.zeros(0, width), torch.zeros(0, dtype=torch.long)

    def forward(self, places: Tensor) -> Tensor:
        """A fresh bonus for each of (..., width) places."""
        successes, failures = self.counts(places.flatten(0, -2)) + 1
        rates = torch.distributions.Beta(successes, failures, validate_args=False).sample()
        return self.top_bonus * rates.reshape(places.shape[:-1])

    def counts(self, places: Tensor) -> Tensor:
        """(2, places)."""
        features = self.features(places)
        return ((features @ self.stores) * features).sum(dim=2).clamp(min=0) * (self.sizes[:, None] > BURN_IN_PLACES)

    def features(self, places: Tensor) -> Tensor:
        return math.sqrt(2 / len(self.phases)) * torch.cos(places.float() @ self.frequencies + self.phases)

    def count(self, observations: Tensor, endings: list[Ending]) -> None:
        """Called after each step. Places wait until their episode has ended."""
        self._owed += self._retention
        if self._owed >= 1 - 1e-9:
            self._owed -= 1
            everyone = torch.arange(len(observations), device=observations.device)
            self._open_places = torch.cat([self._open_places, observations[:, self.place]])
            self._their_environments = torch.cat([self._their_environments, everyone])
        for store, arrived in enumerate((True, False)):
            if ended := [ending.environment for ending in endings if ending.arrived == arrived]:
                closed = torch.isin(self._their_environments, self._their_environments.new_tensor(ended))
                features = self.features(self._open_places[closed])
                self.stores[store].addmm_(features.T, features)
                self.sizes[store] += len(features)
                self._open_places = self._open_places[~closed]
                self._their_environments = self._their_environments[~closed]
