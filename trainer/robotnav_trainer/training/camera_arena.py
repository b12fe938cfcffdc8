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
from robotnav_trainer.rewards import Reward
from robotnav_trainer.sim.camera_maze import BODY, DEPTHS, EPISODE_STEPS, GOAL_POINTS, MOVES, SIDE, CameraMaze, cells
from robotnav_trainer.sim.world import World
from robotnav_trainer.training.arena import SAMPLE_PATHS, SamplePath, Score, Share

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


class CameraEnvironments:
    """An observation is the picture, the velocity, the last reward, and depths that the actor is not shown."""

    layout = LAYOUT

    def __init__(self, agents: int, seed: int) -> None:
        self.maze = CameraMaze(agents, seed)
        self._steps = 0
        self._points: Floats = np.zeros(agents)
        self.arrived = np.zeros(agents, bool)

    def observe(self) -> Tensor:
        pictures, depths_m = self.maze.look()
        pictures -= 0.5
        columns = (pictures.reshape(-1, _PICTURE), self.maze.velocities, self._points[:, None] / 5, np.log(depths_m))
        return torch.from_numpy(np.concatenate(columns, axis=1, dtype=np.float32))

    def commands(self, actions: Tensor) -> np.ndarray:
        return actions.argmax(dim=1).numpy()

    def step(self, commands: Floats) -> Change:
        restarted = np.full_like(self.arrived, self._steps == EPISODE_STEPS)
        self._points = self.maze.step(commands) * ~restarted
        self.maze.restart(restarted)
        self._steps = (self._steps + 1) % (EPISODE_STEPS + 1)
        self.arrived = (self.arrived | (self._points >= GOAL_POINTS)) & ~restarted
        never, timed_out = np.zeros_like(restarted), np.full_like(restarted, self._steps == EPISODE_STEPS)
        return Change(self._points, restarted, never, timed_out, self.arrived, never)


class CameraArena:
    layout = LAYOUT

    def __init__(self, episodes: int) -> None:
        self._episodes = episodes

    def environments(self, reward: Reward, own_maps: list[World], share: Share) -> CameraEnvironments:
        return CameraEnvironments(share.robots, share.seed)

    def try_out(self, reward: Reward) -> None:
        """The maze pays its own points."""

    def validate(self, actor: nn.Module) -> tuple[Score, list[SamplePath]]:
        endings, paths = play(actor, self._episodes, _VALIDATION_SEED)
        return Score.of(endings), paths

    def export(self, actor: Any, made_by: dict[str, Any]) -> bytes:
        example = (torch.zeros(1, LAYOUT.actor_inputs), torch.zeros(1, actor.state_size))
        graph = traced_graph(actor, example, ("observation", "state"), ("chances", "next_state"))
        return policy_file(graph, json.dumps({"format_version": 1, "sensor": "camera", "made_by": made_by}))


def play(actor: Any, episodes: int, seed: int) -> tuple[list[Ending], list[SamplePath]]:
    """The agent draws its moves as in training. A path ends where it first reaches the goal."""
    environments, poses, arrivals = CameraEnvironments(episodes, seed), [], []
    gatherer, shown = Gatherer(Stepper(environments), actor), environments.maze.agents[:SAMPLE_PATHS]
    with torch.random.fork_rng([]):
        torch.manual_seed(seed)
        for _ in range(EPISODE_STEPS):
            poses.append(np.column_stack([shown["x_m"], shown["y_m"], shown["heading_rad"]]))
            _, endings = gatherer.gather(1)
            arrivals.append(environments.arrived[:SAMPLE_PATHS])
    (goal, _), paths = cells("G")[0], []
    for path, arrived in zip(np.stack(poses, axis=1), np.stack(arrivals, axis=1), strict=True):
        paths.append(SamplePath(environments.maze.world, BODY, goal, path[: (~arrived).sum() + 1], arrived.any()))
    return endings, paths
