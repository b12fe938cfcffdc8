"""Helpers for runs of a few seconds."""

import json
from pathlib import Path

import torch
from typer.testing import CliRunner

from robotnav.cli.main import app
from robotnav_trainer.training.checkpoint import load_checkpoint

SMALL = """
worlds = 3
robots = 128
batch = 64
validation_tasks = 2
replay = 20000
actor_hidden = [16]
critic_hidden = [16]
"""
FORMAT_1 = Path(__file__).parent / "format-1"


def robotnav(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def weights(folder):
    return torch.cat([value.ravel() for value in load_checkpoint(folder).networks.values()])


def metrics(folder):
    return [json.loads(line) for line in (folder / "metrics.jsonl").read_text().splitlines()]
