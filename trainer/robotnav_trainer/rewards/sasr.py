"""SASR: the sparse reward, plus the bonus that `algorithms/_success_rate.py` draws for each sampled step."""

from robotnav_trainer.rewards import sparse

LEARNERS = ("sac", "td3", "ddpg")
DEFAULTS = {"longest_route_m": 6, "crowded_share": 0}
"""On long routes among people, arrivals are too rare to count."""
reward = sparse.reward
