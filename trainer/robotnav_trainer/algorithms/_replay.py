"""Experience for off-policy learners: multi-step returns, and a ring buffer."""

from collections import deque
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from robotnav.geometry import Floats


class Batch(NamedTuple):
    observations: Tensor
    actions: Tensor
    returns: Tensor
    """(batch, 1): discounted rewards up to `next_observations`."""
    discounts: Tensor
    """(batch, 1): the weight of the value of `next_observations`; 0 after a true ending."""
    next_observations: Tensor


class Step(NamedTuple):
    """One step of every environment."""

    observations: Floats
    actions: Floats
    rewards: Floats
    next_observations: Floats
    restarted: NDArray[np.bool_]
    """The step only began a new episode, so it is no experience."""
    terminated: NDArray[np.bool_]


class MultiStep:
    """Joins each step with the next few of the same episode, into rows laid out as `Batch`."""

    def __init__(self, steps: int, discount: float) -> None:
        self._window: deque[Step] = deque(maxlen=steps)
        self._discount = discount

    def push(self, step: Step) -> Floats | None:
        self._window.append(step)
        if len(self._window) != self._window.maxlen:
            return None
        first = self._window[0]
        returns, discounts = np.zeros(len(first.rewards), np.float32), np.ones(len(first.rewards), np.float32)
        next_observations = step.next_observations.copy()
        running = ~first.restarted
        for later in self._window:
            cut_short = running & later.restarted
            next_observations[cut_short] = later.observations[cut_short]
            running &= ~later.restarted
            returns += running * discounts * later.rewards
            discounts *= np.where(running, self._discount * ~later.terminated, 1)
        columns = [first.observations, first.actions, returns[:, None], discounts[:, None], next_observations]
        return np.concatenate(columns, axis=1)[~first.restarted]


class Replay:
    def __init__(self, capacity: int, observation_size: int, action_size: int) -> None:
        self._widths = [observation_size, action_size, 1, 1, observation_size]
        # Half precision halves memory and checkpoints; its error is far below the lidar's noise.
        self.rows = torch.empty((capacity, sum(self._widths)), dtype=torch.float16)
        self.added = 0

    def __len__(self) -> int:
        return min(self.added, len(self.rows))

    def add(self, rows: Tensor) -> None:
        places = torch.arange(self.added, self.added + len(rows)) % len(self.rows)
        self.rows.index_copy_(0, places, rows.to(self.rows))
        self.added += len(rows)

    def oldest_first(self) -> Tensor:
        return self.rows[: len(self)].roll(-(self.added % len(self.rows)), dims=0)

    def sample(self, size: int) -> Batch:
        places = torch.randint(len(self), (size,))
        return Batch(*self.rows.index_select(0, places).float().split(self._widths, dim=1))
