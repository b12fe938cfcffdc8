"""Driving the simulator with an actor: to gather experience, and to score it."""

import copy
from collections import deque
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from robotnav.geometry import Floats
from robotnav_trainer.algorithms._replay import MultiStep, Step
from robotnav_trainer.export import Pilot
from robotnav_trainer.rewards import Reward
from robotnav_trainer.sim.batch import BatchSimulator
from robotnav_trainer.sim.episodes import ARRIVED, COLLIDED, RUNNING

REWARD_SCALE = 0.05
RETURN_STEPS = 6
_RECENT_EPISODES = 500


class Collector:
    """Owns a copy of the actor, so that it can run beside the learner and still repeat exactly."""

    def __init__(self, simulator: BatchSimulator, actor: nn.Module, reward: Reward, discount: float, seed: int) -> None:
        self.pilot = Pilot(simulator.spec, copy.deepcopy(actor).requires_grad_(False))
        self.recent_outcomes: deque[int] = deque(maxlen=_RECENT_EPISODES)
        self._simulator, self._reward, self._discount = simulator, reward, discount
        self._random = torch.Generator().manual_seed(seed)
        self._joiner = MultiStep(RETURN_STEPS, discount)
        self._state = torch.zeros(len(simulator.episodes), self.pilot.spec.state_size)
        self._features, self._observations = self._observe()

    @torch.no_grad()
    def adopt(self, actor: nn.Module) -> None:
        for own, theirs in zip(self.pilot.actor.parameters(), actor.parameters(), strict=True):
            own.copy_(theirs)

    @torch.no_grad()
    def step(self) -> Floats | None:
        """Move every robot once; returns the rows of experience that this completes."""
        noise = torch.randn(len(self._features), 2, generator=self._random)
        actions = self.pilot.actor.explore(self._features, noise)  # type: ignore[operator]
        transition = self._simulator.step(self.pilot.commands(actions).numpy())
        rewards = REWARD_SCALE * self._reward(transition, self._discount)
        outcomes = self._simulator.episodes["outcome"]
        self.recent_outcomes.extend(outcomes[outcomes != RUNNING].tolist())
        self._state.numpy()[transition.restarted] = 0
        before = self._observations
        self._features, self._observations = self._observe()
        step = Step(before, actions.numpy(), rewards, self._observations, transition.restarted, transition.terminated)
        return self._joiner.push(step)

    def _observe(self) -> tuple[Tensor, Floats]:
        features, self._state = self.pilot.features(*map(torch.from_numpy, self._simulator.observe()), self._state)
        return features, np.concatenate([features.numpy(), self._simulator.privileged()], axis=1)


class Score(NamedTuple):
    success: float
    collision: float

    @classmethod
    def of(cls, outcomes: np.ndarray) -> "Score":
        count = max(len(outcomes), 1)
        return cls(float((outcomes == ARRIVED).sum() / count), float((outcomes == COLLIDED).sum() / count))

    @property
    def merit(self) -> float:
        """What the best policy is picked by. A collision is worse than not arriving."""
        return self.success - 2 * self.collision


@torch.no_grad()
def examine(pilot: Pilot, exam: BatchSimulator) -> Score:
    """One episode for each robot of a single-round simulator, without exploration."""
    exam.reset(seed=0)
    state = torch.zeros(len(exam.episodes), pilot.spec.state_size)
    commands = np.zeros((len(exam.episodes), 2), np.float32)
    while len(rows := np.flatnonzero(exam.episodes["outcome"] == RUNNING)):
        wanted, next_state = pilot(*map(torch.from_numpy, exam.observe(rows)), torch.from_numpy(state.numpy()[rows]))
        commands[rows], state.numpy()[rows] = wanted.numpy(), next_state.numpy()
        exam.step(commands)
    return Score.of(exam.episodes["outcome"])
