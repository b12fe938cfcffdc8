"""The camera maze as a place to train and be scored in."""

import json
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from robotnav.geometry import Floats
from robotnav_trainer.algorithms._on_policy import Gatherer
from robotnav_trainer.algorithms._stepping import Change, Ending, Layout, Stepper
from robotnav_trainer.export import policy_file, traced_graph
from robotnav_trainer.sim.camera_maze import BODY, DEPTHS, EPISODE_STEPS, GOAL_POINTS, MOVES, SIDE, CameraMaze, cells
from robotnav_trainer.training.arena import SamplePath, Score

_PICTURE = 3 * SIDE * SIDE
_SEEN = _PICTURE + 4
LAYOUT = Layout(
    _SEEN,
    _SEEN + DEPTHS,
    len(MOVES),
    discrete=True,
    image_side=SIDE,
    depth=slice(_SEEN, _SEEN + DEPTHS),
    velocity=slice(_PICTURE, _SEEN - 1),
    last_reward=slice(_SEEN - 1, _SEEN),
    reward_scale=0.2,
)
_VALIDATION_SEED, TEST_SEED = 1 << 62, 1 << 63
_SAMPLE_PATHS = 4


class CameraEnvironments:
    """An observation is the picture, the velocity, the last reward, and depths that the actor is not shown."""

    layout = LAYOUT

    def __init__(self, agents: int, seed: int, staggered: bool = True) -> None:
        """Staggered agents begin at different times of their first episode, so that endings come evenly."""
        self.maze = CameraMaze(agents, seed)
        self._steps = np.arange(agents) * EPISODE_STEPS // agents * staggered
        self._points, self._arrived = np.zeros(agents), np.zeros(agents, bool)

    def observe(self) -> Tensor:
        pictures, depths_m = self.maze.look()
        pictures -= 0.5
        columns = (pictures.reshape(-1, _PICTURE), self.maze.velocities, self._points[:, None] / 5, np.log(depths_m))
        return torch.from_numpy(np.concatenate(columns, axis=1, dtype=np.float32))

    def commands(self, actions: Tensor) -> np.ndarray:
        return actions.argmax(dim=1).numpy()

    def step(self, commands: Floats) -> Change:
        restarted = self._steps == EPISODE_STEPS
        self._points = self.maze.step(commands) * ~restarted
        self.maze.restart(restarted)
        self._steps = (self._steps + 1) * ~restarted
        self._arrived = (self._arrived | (self._points >= GOAL_POINTS)) & ~restarted
        never = np.zeros_like(restarted)
        return Change(self._points, restarted, never, self._steps == EPISODE_STEPS, self._arrived, never)


class CameraArena:
    layout = LAYOUT

    def __init__(self, episodes: int) -> None:
        self._episodes = episodes

    def play(self, actor: Any, seed: int) -> tuple[list[Ending], list[SamplePath]]:
        """The agent draws its moves as in training. A path ends where it first reaches the goal."""
        environments = CameraEnvironments(self._episodes, seed, staggered=False)
        gatherer, agents, poses = Gatherer(Stepper(environments), actor), environments.maze.agents[:_SAMPLE_PATHS], []
        arrivals = []
        with torch.random.fork_rng([]):
            torch.manual_seed(seed)
            for _ in range(EPISODE_STEPS):
                poses.append(np.column_stack([agents["x_m"], agents["y_m"], agents["heading_rad"]]))
                rollout, endings = gatherer.gather(1)
                arrivals.append(rollout.steps.rewards[1, : len(agents)] >= GOAL_POINTS * LAYOUT.reward_scale)
        (goal, _), paths = cells("G")[0], []
        for path, at_goal in zip(np.stack(poses, axis=1), np.stack(arrivals, axis=1), strict=True):
            end = at_goal.argmax() + 1 if at_goal.any() else None
            paths.append(SamplePath(environments.maze.world, BODY, goal, path[:end], at_goal.any()))
        return endings, paths

    def validate(self, actor: nn.Module) -> tuple[Score, list[SamplePath]]:
        endings, paths = self.play(actor, _VALIDATION_SEED)
        return Score.of(endings), paths

    def export(self, actor: Any, made_by: dict[str, Any]) -> bytes:
        example = (torch.zeros(1, LAYOUT.actor_inputs), torch.zeros(1, actor.state_size))
        graph = traced_graph(actor, example, ("observation", "state"), ("chances", "next_state"))
        return policy_file(graph, json.dumps({"format_version": 1, "sensor": "camera", "made_by": made_by}))
