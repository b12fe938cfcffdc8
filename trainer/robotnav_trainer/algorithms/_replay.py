"""Experience for off-policy learners: a ring of whole rounds, sampled as multi-step returns on its own device."""

from typing import NamedTuple

import torch
from torch import Tensor

from robotnav_trainer.algorithms._stepping import Step
from robotnav_trainer.algorithms._success_rate import SuccessRate


class Batch(NamedTuple):
    observations: Tensor
    actions: Tensor
    returns: Tensor
    """(batch, 1): discounted rewards up to `next_observations`."""
    discounts: Tensor
    """(batch, 1): the weight of the value of `next_observations`; 0 after a true ending."""
    next_observations: Tensor


class Replay:
    """A row of `rounds` is one `Step` of one environment, so each observation is stored once."""

    def __init__(
        self, capacity: int, like: Step, return_steps: int, discount: float, device: torch.device | str = "cpu"
    ) -> None:
        environments, observation_size = like.next_observations.shape
        self._widths = [like.actions.shape[1], 1, 1, 1, observation_size]
        self._least_rounds = return_steps + 3
        shape = (max(capacity // environments, 4 * self._least_rounds), environments, sum(self._widths))
        # Half precision halves memory and checkpoints; its error is far below the lidar's noise.
        self._rounds = torch.empty(shape, dtype=torch.float16, device=device)
        self._added = 0
        # On the device, where a captured CUDA graph sees them change.
        self._first_and_count = torch.zeros(2, dtype=torch.long, device=device)
        self._later = torch.arange(return_steps, device=device) * environments
        self._weights = discount ** torch.arange(return_steps + 1, device=device)

    def __len__(self) -> int:
        """How many steps a sample can begin with."""
        return max(min(self._added, len(self._rounds)) - self._least_rounds + 1, 0) * self._rounds.shape[1]

    def add(self, step: Step) -> None:
        columns = [column.reshape(len(column), -1).half() for column in step]
        self.add_round(torch.cat(columns, dim=1))

    def add_round(self, rows: Tensor) -> None:
        self._rounds[self._added % len(self._rounds)] = rows
        self._added += 1
        first = (max(self._added - len(self._rounds), 0) + 1) * len(rows)
        self._first_and_count.copy_(torch.tensor([first, len(self)]), non_blocking=True)

    def oldest_first(self) -> Tensor:
        return self._rounds[: self._added].roll(-(self._added % len(self._rounds)), dims=0).cpu()

    def sample(self, size: int, precision: torch.dtype = torch.float32, bonus: SuccessRate | None = None) -> Batch:
        rows, environments = self._rounds.flatten(0, 1), self._rounds.shape[1]
        actions, rewards, restarted, terminated, observations = rows.split(self._widths, dim=1)
        first, count = self._first_and_count
        places = first + torch.randint(2**62, (size,), device=rows.device) % count
        places = (places + environments * restarted[places % len(rows), 0].long()) % len(rows)
        window = (places[:, None] + self._later) % len(rows)
        same_episode = (1 - restarted[window, 0].float()).cumprod(dim=1)
        steps = same_episode.sum(dim=1).long()
        last = (places + (steps - 1) * environments) % len(rows)
        paid = rewards[window, 0]
        if bonus:  # for the place that each step began at
            paid = paid + bonus(observations[:, bonus.place][(window - environments) % len(rows)])
        return Batch(
            observations.index_select(0, (places - environments) % len(rows)).to(precision),
            actions[places].float(),
            (paid * same_episode * self._weights[:-1]).sum(dim=1, keepdim=True),
            self._weights[steps, None] * (1 - terminated[last]),
            observations.index_select(0, last).to(precision),
        )
