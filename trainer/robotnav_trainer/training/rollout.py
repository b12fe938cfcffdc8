"""Driving the simulator with an actor: to gather experience, and to score it."""

import copy
from collections import deque
from typing import NamedTuple

import numpy as np
import torch

from robotnav.geometry import Floats
from robotnav_trainer.algorithms._replay import Step
from robotnav_trainer.export import Pilot
from robotnav_trainer.rewards import Reward
from robotnav_trainer.sim.batch import BatchSimulator
from robotnav_trainer.sim.episodes import ARRIVED, COLLIDED, RUNNING
from robotnav_trainer.sim.world import World

REWARD_SCALE = 0.05
_RECENT_EPISODES = 500
_SAMPLE_PATHS = 4


class Collector:
    """Owns a copy of the pilot, so that it can run beside the learner and still repeat exactly."""

    def __init__(self, simulator: BatchSimulator, pilot: Pilot, reward: Reward, discount: float, seed: int) -> None:
        self._device, robots = next(pilot.parameters()).device, len(simulator.episodes)
        self.pilot = copy.deepcopy(pilot).requires_grad_(False).to(self._device)
        self.recent_outcomes: deque[int] = deque(maxlen=_RECENT_EPISODES)
        self._simulator, self._reward, self._discount = simulator, reward, discount
        self._random = torch.Generator(self._device).manual_seed(seed)
        self._state = torch.zeros(robots, self.pilot.spec.state_size, device=self._device)
        self._actions = torch.zeros(robots, 2, device=self._device)
        self.first_step = self._observe_and_decide(np.zeros(robots), np.ones(robots, bool), np.zeros(robots, bool))

    def step(self) -> Step:
        """Move every robot once. The device is needed only after that, so a GPU can learn meanwhile."""
        transition = self._simulator.step(self._commands)
        outcomes = self._simulator.episodes["outcome"]
        self.recent_outcomes.extend(outcomes[outcomes != RUNNING].tolist())
        rewards = REWARD_SCALE * self._reward(transition, self._discount)
        return self._observe_and_decide(rewards, transition.restarted, transition.terminated)

    @torch.no_grad()
    def _observe_and_decide(self, *outcome: np.ndarray) -> Step:
        arrays = (*outcome, self._simulator.privileged(), *self._simulator.observe())
        rewards, restarted, terminated, privileged, *seen = (torch.as_tensor(x, device=self._device) for x in arrays)
        features, self._state = self.pilot.features(*seen, self._state.masked_fill_(restarted[:, None], 0))
        step = Step(self._actions, rewards, restarted, terminated, torch.cat([features, privileged], dim=1))
        noise = torch.randn(len(features), 2, generator=self._random, device=self._device)
        self._actions = self.pilot.actor.explore(features, noise)  # type: ignore[operator]
        self._commands: Floats = self.pilot.commands(self._actions).cpu().numpy()
        return step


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


class SamplePath(NamedTuple):
    world: World
    goal: complex
    poses: Floats
    arrived: bool


@torch.no_grad()
def examine(pilot: Pilot, exam: BatchSimulator) -> tuple[Score, list[SamplePath]]:
    """One episode for each robot of a single-round simulator, without exploration."""
    exam.reset(seed=0)
    state = torch.zeros(len(exam.episodes), pilot.spec.state_size)
    commands, poses = np.zeros((len(exam.episodes), 2), np.float32), [exam.poses()]
    while len(rows := np.flatnonzero(exam.episodes["outcome"] == RUNNING)):
        wanted, next_state = pilot(*map(torch.from_numpy, exam.observe(rows)), torch.from_numpy(state.numpy()[rows]))
        commands[rows], state.numpy()[rows] = wanted.numpy(), next_state.numpy()
        exam.step(commands)
        poses.append(exam.poses())
    outcomes, shown = exam.episodes["outcome"], range(0, len(commands), len(commands) // _SAMPLE_PATHS + 1)
    paths = [SamplePath(*exam.course.task_of(i), np.array(poses)[:, i], outcomes[i] == ARRIVED) for i in shown]
    return Score.of(outcomes), paths
