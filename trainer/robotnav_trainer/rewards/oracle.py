"""`grando`, a sparse reward, shaped by the value function of an earlier PPO run, which stays fixed."""

from robotnav_trainer.rewards import grando

LEARNERS = ("ppo",)
reward = grando.reward
