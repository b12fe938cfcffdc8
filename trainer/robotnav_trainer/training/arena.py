"""What a run needs of the place where it trains and is scored."""

from collections.abc import Iterable
from typing import Any, NamedTuple, Protocol

import numpy as np
from torch import nn

from robotnav.geometry import Floats
from robotnav.profile import Body
from robotnav_trainer.algorithms._stepping import Ending, Layout
from robotnav_trainer.sim.world import World


class Score(NamedTuple):
    success: float
    collision: float
    points: float | None = None
    """The mean return, where that is the measure."""

    @classmethod
    def of(cls, endings: Iterable[Ending]) -> "Score":
        _, success, collision, points = np.mean(list(endings) or [Ending(0, False, False, 0.0)], axis=0).tolist()
        return cls(success, collision, points)

    @property
    def merit(self) -> float:
        """What the best policy is picked by. A collision is worse than not arriving."""
        return self.success - 2 * self.collision if self.points is None else self.points

    def as_metrics(self, prefix: str = "") -> dict[str, float]:
        named = zip(("success", "collision", "return"), self, strict=True)
        return {prefix + name: value for name, value in named if value is not None}

    def __str__(self) -> str:
        rest = f"{self.collision:.1%} collide" if self.points is None else f"{self.points:.1f} points an episode"
        return f"{self.success:.0%} arrive, {rest}"


class SamplePath(NamedTuple):
    world: World
    body: Body
    goal: complex
    poses: Floats
    arrived: bool


class Arena(Protocol):
    layout: Layout

    def validate(self, actor: nn.Module) -> tuple[Score, list[SamplePath]]:
        """On the same episodes each time."""

    def export(self, actor: nn.Module, made_by: dict[str, Any]) -> bytes: ...
