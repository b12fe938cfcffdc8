"""Learners, chosen by name. Each module here has a class `Learner` with this interface."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import torch
from torch import Tensor, nn

from robotnav_trainer.algorithms._replay import Batch
from robotnav_trainer.plugins import choose


class Recipe(NamedTuple):
    actor_inputs: int
    critic_inputs: int
    """An observation is this wide; the actor sees only its first `actor_inputs` columns."""
    actions: int
    actor_hidden: tuple[int, ...]
    critic_hidden: tuple[int, ...]
    target_rate: float
    policy_noise: float


class Learner(Protocol):
    actor: nn.Module
    """`actor(features)` is the best action, in [-1, 1]; `actor.explore(features, noise)` is one to try."""
    networks: nn.ModuleDict
    optimisers: list[torch.optim.Optimizer]

    def update(self, batches: list[Batch]) -> dict[str, Tensor]:
        """One round of learning; returns its metrics. It must not read a value back from the device."""


def learner_named(name: str) -> Callable[[Recipe], Learner]:
    """The learner builds its networks on PyTorch's default device."""
    return choose(__name__, "learner", name).Learner


def learner_defaults(name: str) -> dict[str, Any]:
    """The training settings in which this learner's module departs from the usual defaults."""
    return getattr(choose(__name__, "learner", name), "DEFAULTS", {})
