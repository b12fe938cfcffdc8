"""appoNav (Zeng and Wang, 2020): a3cNav whose workers use PPO's clipped objective, and so can reuse a rollout."""

from torch import Tensor

from robotnav_trainer.algorithms import a3cnav
from robotnav_trainer.algorithms._on_policy import clipped_objective

DEFAULTS = a3cnav.DEFAULTS | {"epochs": 2}


class Learner(a3cnav.Learner):
    def objective(self, log_probabilities: Tensor, earlier: Tensor, advantage: Tensor) -> Tensor:
        return clipped_objective(log_probabilities, earlier, advantage, self._recipe.clip)
