"""`grando`, a sparse reward, shaped by a potential that PPO learns from the unshaped return."""

from robotnav_trainer.rewards import grando

LEARNERS = ("ppo",)
reward = grando.reward
