"""Learners, chosen by name. Each module here has a class `Learner` with this interface."""

from collections.abc import Callable, Mapping
from typing import Annotated, Any, ClassVar, NamedTuple, Protocol, SupportsFloat

import torch
from pydantic import Field
from torch import Tensor, nn

from robotnav.errors import RobotnavError
from robotnav.settings import Settings
from robotnav_trainer.algorithms._stepping import Ending, Environments, Layout
from robotnav_trainer.plugins import choose

Width = Annotated[int, Field(ge=1, le=4096)]
Widths = Annotated[tuple[Width, ...], Field(min_length=1, max_length=8)]
Metrics = Mapping[str, SupportsFloat]
"""Tensors may stay on their device until they are logged."""
SHAPING = "shaping"
"""The key, among a learner's networks, of whatever shapes its reward."""


class DivergedError(RobotnavError):
    def __str__(self) -> str:
        return "Training diverged. Lower learning_rate, or check that the reward is finite."


class Recipe(Settings):
    """The settings that learners read. Each ignores those of the others."""

    reward: str = "combined"
    """A name, or the user's own function as `file.py:function` or `module:function`."""
    robots: int = Field(256, ge=1, le=16_384)
    """Simulated at once."""
    batch: int = Field(512, ge=8, le=65_536)
    discount: float = Field(0.97, gt=0, lt=1)
    actor_hidden: Widths = (128, 128)
    critic_hidden: Widths = (128, 128)

    critic_updates: int = Field(1, ge=1, le=64)
    """For each step of all robots. The actor has one."""
    replay: int = Field(400_000, ge=20_000, le=50_000_000)
    return_steps: int = Field(6, ge=1, le=64)
    """Rewards summed before the critic's own estimate takes over."""
    target_rate: float = Field(0.05, gt=0, le=1)
    """How far the target networks follow in each round."""
    policy_noise: float = Field(0.3, ge=0, le=1)
    """Of TD3 and DDPG, where an action spans -1 to 1."""

    sasr_weight: float = Field(0.6, ge=0, lt=1)
    """The largest bonus, as a share of the pay for which waiting for ever is worth as much as arriving."""
    sasr_bandwidth: float = Field(2.0, gt=0)
    sasr_features: int = Field(128, ge=8, le=4096)
    sasr_retention: float = Field(0.1, gt=0, le=1)

    rollout_steps: int = Field(16, ge=2, le=2048)
    """Of each robot, between two updates of a learner without replay."""
    epochs: int = Field(4, ge=1, le=64)
    gae_lambda: float = Field(0.95, ge=0, le=1)
    clip: float = Field(0.2, gt=0, le=1)
    entropy_weight: float = Field(0.003, ge=0, le=1)
    workers: int = Field(2, ge=1, le=64)
    """Processes that share one network, and divide the robots and worlds between them."""
    lstm_sizes: tuple[Width, Width] = (32, 96)
    depth_weight: float = Field(0.1, ge=0, le=100)


class Workplace(NamedTuple):
    """Where a learner gathers its experience."""

    environments: Callable[[int, int], Environments]
    """Makes part i of n."""
    seed: int
    device: torch.device = torch.device("cpu")
    cores: int = 1
    replay: Tensor | None = None
    """What `Loop.replay` gave, when a run is resumed."""


class Round(NamedTuple):
    steps: int
    endings: list[Ending]
    metrics: Metrics


class Loop(Protocol):
    """How one family of learners takes turns at gathering experience and learning from it."""

    def __init__(self, learner: Any, recipe: Recipe, workplace: Workplace) -> None: ...

    def run_round(self) -> Round: ...

    def replay(self) -> Tensor | None: ...

    def close(self) -> None: ...


class Learner(Protocol):
    LOOP: ClassVar[type[Loop]]
    actor: nn.Module
    """`actor(features)` is the best action, in [-1, 1]. One with a `state_size` also takes and returns its state."""
    networks: nn.ModuleDict
    optimisers: list[torch.optim.Optimizer]

    def __init__(self, layout: Layout, recipe: Recipe) -> None:
        """Builds the networks on PyTorch's default device."""


def learner_named(name: str) -> type[Learner]:
    return choose(__name__, "learner", name).Learner


def learner_defaults(name: str) -> dict[str, Any]:
    """The training settings in which this learner's module departs from the usual defaults."""
    return getattr(choose(__name__, "learner", name), "DEFAULTS", {})


def set_learning_rate(learner: Learner, rate: float) -> None:
    for optimiser in learner.optimisers:
        optimiser.param_groups[0]["lr"].fill_(rate)
