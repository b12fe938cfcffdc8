"""The simulator as Gymnasium environments, single and vector. Importing this module registers them."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from robotnav.geometry import Floats
from robotnav.profile import load_profile
from robotnav_trainer.plain_inputs import plain_scale
from robotnav_trainer.rewards import reward_named
from robotnav_trainer.sim.batch import EXAM, BatchSimulator, Curriculum
from robotnav_trainer.sim.course import training_course, validation_course

ENVIRONMENT_ID = "robotnav/Navigate-v0"
_PLAIN = Curriculum(guided_share=0.0, crowded_share=0.0, margin_m=0.0)


class NavigateVectorEnv(VectorEnv):
    """Observations are the thesis's eq. 5.1, each scaled into [-1, 1]; so are actions, a speed and a turn rate.

    With `validation`, environment i runs validation task i once and then stays at its end.
    """

    metadata: dict[str, Any] = {"autoreset_mode": AutoresetMode.NEXT_STEP}  # noqa: RUF012

    def __init__(
        self,
        num_envs: int = 1,
        robot: str = "create2",
        reward: str = "combined",
        discount: float = 0.99,
        worlds: int = 50,
        validation: bool = False,
    ) -> None:
        profile = load_profile(robot)
        course = validation_course(profile.body, num_envs) if validation else training_course(profile.body, 0, worlds)
        self._simulator = BatchSimulator(profile, course, num_envs, 0, EXAM if validation else _PLAIN)
        self._reward, self._discount = reward_named(reward), discount
        self._top = np.array([profile.limits.max_speed_m_s, profile.limits.max_turn_rad_s], np.float32)
        self._scale = plain_scale(self._simulator.spec)
        self.num_envs = num_envs
        self.single_observation_space, self.single_action_space = Box(-1, 1, self._scale.shape), Box(-1, 1, (2,))
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Floats, dict]:
        super().reset(seed=seed)
        self._simulator.reset(int(self.np_random.integers(2**63)))
        return self._observe(), {}

    def step(self, actions: Floats) -> tuple[Floats, Floats, np.ndarray, np.ndarray, dict]:
        if np.shape(actions) != (self.num_envs, 2) or not np.isfinite(actions).all():
            raise ValueError("Each environment needs an action of two finite numbers.")
        commands = (np.clip(actions, -1, 1) + np.array([1, 0])) / (2, 1) * self._top
        step = self._simulator.step(commands.astype(np.float32))
        rewards = np.where(step.restarted, 0.0, self._reward(step, self._discount))
        info = {"is_success": step.arrived, "_is_success": step.terminated | step.timed_out}
        return self._observe(), rewards, step.terminated, step.timed_out, info

    def _observe(self) -> Floats:
        seen = self._simulator.observe()
        return (np.concatenate([seen.goal, seen.velocity, seen.sectors_m], axis=1) / self._scale).clip(-1, 1)


class NavigateEnv(gymnasium.Env):
    """One robot. It takes the arguments of `NavigateVectorEnv`."""

    def __init__(self, **arguments: Any) -> None:
        self._vector = NavigateVectorEnv(1, **arguments)
        self.observation_space = self._vector.single_observation_space
        self.action_space = self._vector.single_action_space

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Floats, dict]:
        super().reset(seed=seed)
        return self._vector.reset(seed=int(self.np_random.integers(2**63)))[0][0], {}

    def step(self, action: Floats) -> tuple[Floats, float, bool, bool, dict]:
        observations, rewards, terminated, truncated, info = self._vector.step(np.asarray(action)[None])
        ending = {"is_success": bool(info["is_success"][0])}
        return observations[0], float(rewards[0]), bool(terminated[0]), bool(truncated[0]), ending


gymnasium.register(ENVIRONMENT_ID, f"{__name__}:NavigateEnv", vector_entry_point=f"{__name__}:NavigateVectorEnv")
