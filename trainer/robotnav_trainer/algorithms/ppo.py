"""Proximal policy optimisation (Schulman et al., 2017), whose reward a potential network may shape."""

import copy

import torch
from torch import Tensor, nn
from torch.nn import functional

from robotnav_trainer.algorithms import SHAPING, Recipe
from robotnav_trainer.algorithms._networks import adam, descend, perceptron
from robotnav_trainer.algorithms._on_policy import (
    PolicyHead,
    Rollout,
    RolloutLoop,
    advantages,
    clipped_objective,
    standardised,
    surprises,
)
from robotnav_trainer.algorithms._stepping import Layout, Step

DEFAULTS = {"batch": 1024, "learning_rate": 1e-3}
CRITIC = "critic"


class Actor(nn.Module):
    def __init__(self, layout: Layout, recipe: Recipe) -> None:
        super().__init__()
        self._inputs = layout.actor_inputs
        self.layers = perceptron(layout.actor_inputs, *recipe.actor_hidden).append(nn.ReLU())
        self.head = PolicyHead(recipe.actor_hidden[-1], layout)

    def forward(self, features: Tensor) -> Tensor:
        return self.head(self.layers(features))

    def hidden(self, last: Step, memory: Tensor) -> tuple[Tensor, Tensor]:
        return self.layers(last.next_observations[:, : self._inputs]), memory

    def blank_memory(self, count: int) -> Tensor:
        return torch.zeros(count, 0)


class Learner:
    LOOP = RolloutLoop

    def __init__(self, layout: Layout, recipe: Recipe) -> None:
        self._recipe, self._seen = recipe, layout.actor_inputs
        self.actor = Actor(layout, recipe)
        self.critic = perceptron(layout.critic_inputs, *recipe.critic_hidden, 1)
        self.networks = nn.ModuleDict({"actor": self.actor, CRITIC: self.critic})
        # As in the paper, the potential begins as a copy of the critic. The oracle's weights are loaded over it.
        self.potential = copy.deepcopy(self.critic) if recipe.reward in ("learned", "oracle") else None
        if self.potential:
            self.networks[SHAPING] = self.potential
        self.optimisers = [adam(self.networks)]

    def update(self, rollout: Rollout) -> dict[str, Tensor]:
        recipe, lived = self._recipe, rollout.lived
        advantage, targets = self._advantages_and_targets(rollout.steps)
        observations, draws = rollout.steps.next_observations[:-1][lived], rollout.draws[lived]
        earlier, advantage = rollout.log_probabilities[lived], standardised(advantage[lived])
        targets = {network: target[lived][:, None] for network, target in targets.items()}
        for _ in range(recipe.epochs):
            for rows in torch.randperm(len(draws)).chunk(max(round(len(draws) / recipe.batch), 1)):
                seen = observations[rows]
                policy = self.actor.head.distribution(self.actor.layers(seen[:, : self._seen]))
                objective = clipped_objective(policy.log_prob(draws[rows]), earlier[rows], advantage[rows], recipe.clip)
                entropy = policy.entropy().mean()
                errors = [functional.mse_loss(net(seen).float(), target[rows]) for net, target in targets.items()]
                descend(self.optimisers[0], sum(errors) - objective - recipe.entropy_weight * entropy)
        metrics = dict(zip(("critic_loss", "potential_loss"), errors, strict=False))
        return metrics | {"value": targets[self.critic].mean(), "entropy": entropy}

    @torch.no_grad()
    def _advantages_and_targets(self, steps: Step) -> tuple[Tensor, dict[nn.Module, Tensor]]:
        """The critic is to learn the shaped return, and the potential the unshaped one."""
        rewards, targets = steps.rewards[1:], dict[nn.Module, Tensor]()
        if self.potential:
            potentials = self.potential(steps.next_observations)[..., 0].float()
            if self._recipe.reward == "learned":
                targets[self.potential] = potentials[:-1] + advantages(rewards, potentials, steps, self._recipe)
            rewards = surprises(rewards, potentials, steps, self._recipe.discount)
        values = self.critic(steps.next_observations)[..., 0].float()
        advantage = advantages(rewards, values, steps, self._recipe)
        return advantage, {self.critic: values[:-1] + advantage, **targets}
