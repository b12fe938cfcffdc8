import warnings

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

NAME = "robotnav_trainer.environment:robotnav/Navigate-v0"


def test_the_single_environment_passes_gymnasiums_checker():
    with warnings.catch_warnings(action="error"):
        check_env(gymnasium.make(NAME, worlds=3).unwrapped)


def test_the_vector_environment_restarts_on_the_step_after_an_ending():
    environments = gymnasium.make_vec(NAME, 16, worlds=3)
    first, _ = environments.reset(seed=1)
    ended, endings = np.zeros(16, bool), 0
    for _ in range(150):
        observations, rewards, terminated, truncated, _ = environments.step(np.tile(np.float32([1, 0]), (16, 1)))
        assert observations in environments.observation_space
        assert not (rewards[ended].any() or terminated[ended].any())
        assert (np.abs(rewards[terminated]) > 15).all()
        ended, endings = terminated | truncated, endings + terminated.sum()
    assert endings > 16
    assert np.median(observations[:, 2]) == 1  # top speed
    assert np.array_equal(environments.reset(seed=1)[0], first)
    with pytest.raises(ValueError, match="finite"):
        environments.step(np.full((16, 2), np.nan))
