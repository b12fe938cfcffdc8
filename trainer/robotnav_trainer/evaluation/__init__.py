"""Scoring a policy with the navigator that drives the robot."""
