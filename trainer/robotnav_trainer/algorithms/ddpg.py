"""Deep deterministic policy gradient (Lillicrap et al., 2015): TD3 with one critic, no smoothing and no delay."""

from robotnav_trainer.algorithms import td3


class Learner(td3.Learner):
    CRITICS = 1
    SMOOTHING_DEVIATIONS = 0.0
