"""One run of a comparison. It has a process of its own, so that its crash or its random numbers touch no other."""

import json
import os
import pickle
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch

from robotnav.errors import RobotnavError
from robotnav_trainer.evaluation.episode import Conditions, Stack
from robotnav_trainer.evaluation.report import Summary, summarise_by_map
from robotnav_trainer.evaluation.runner import Trial
from robotnav_trainer.evaluation.task_sets import TaskSet
from robotnav_trainer.processes import end_with_the_parent
from robotnav_trainer.training.arena import Score
from robotnav_trainer.training.camera_arena import TEST_SEED, play
from robotnav_trainer.training.checkpoint import Checkpoint
from robotnav_trainer.training.ingredients import Ingredients
from robotnav_trainer.training.run import train
from robotnav_trainer.training.run_folder import POLICY_NAME
from robotnav_trainer.training.trainer import best_actor

SCORES_NAME = "scores.json"
_MAZE_EPISODES = 200
_INTERRUPTED = "It was interrupted."
Files = dict[str, bytes]


def run_pickled(ingredients: bytes, task_set: bytes) -> Files:
    """The run's folder, by relative path. Bytes go in and bytes come out, so it needs no disk in common."""
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    command = [sys.executable, "-P", "-c", f"import {__name__} as job; job.main()"]
    done = subprocess.run(command, input=ingredients + task_set, capture_output=True, env=environment)
    if done.returncode:
        last_words = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise RobotnavError(last_words or f"Its process ended with code {done.returncode}.")
    return pickle.loads(done.stdout)


def main() -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(_INTERRUPTED))  # so that the folder is removed
    end_with_the_parent()
    result_fd = os.dup(1)
    os.dup2(2, 1)  # whatever a user's reward prints, here or in a worker, must not mix with the result
    try:
        with tempfile.TemporaryDirectory() as folder:
            files = _train_and_score(pickle.load(sys.stdin.buffer), pickle.load(sys.stdin.buffer), Path(folder))
    except RobotnavError as error:
        sys.exit(str(error))
    with open(result_fd, "wb") as result:
        pickle.dump(files, result)


def _train_and_score(ingredients: Ingredients, task_set: TaskSet, folder: Path) -> Files:
    last, signal_number = train(ingredients, folder, torch.device("cpu"), 1, time.monotonic(), quiet=True)
    if signal_number:
        raise RobotnavError(_INTERRUPTED)
    scores = _score_in_the_maze(last) if last.settings.sensor == "camera" else _score(last, folder, task_set)
    (folder / SCORES_NAME).write_text(json.dumps(scores), encoding="utf-8")
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def _score(last: Checkpoint, folder: Path, task_set: TaskSet) -> Summary:
    trial = Trial(last.profile, str(folder / POLICY_NAME), Conditions(Stack.BARE))
    steering = trial.steering()
    return summarise_by_map(task_set, [trial.run(steering, task, index) for index, task in enumerate(task_set.tasks)])


def _score_in_the_maze(last: Checkpoint) -> Summary:
    endings, _ = play(best_actor(last)[0], _MAZE_EPISODES, TEST_SEED)
    score, spread = Score.of(endings), statistics.stdev(ending.total_reward for ending in endings)
    return {"episodes": len(endings), "success": score.success, "return": score.mean_return, "episode_sd": spread}
