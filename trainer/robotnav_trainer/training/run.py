"""A training run from start to `policy.onnx`: its schedule, its folder and its progress bar."""

import json
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from robotnav.errors import InputError, RobotnavError
from robotnav_trainer.training.checkpoint import Checkpoint
from robotnav_trainer.training.settings import DEFAULT_STEPS
from robotnav_trainer.training.trainer import Trainer, policy_of

POLICY_NAME = "policy.onnx"
METRICS_NAME = "metrics.jsonl"
_VALIDATE_AT = (0.25, 0.5, 0.7, 0.85, 0.93, 1.0)
"""Shares of the run. They crowd toward the end, where the best policy usually is."""
_TARGET_CHECK_STEPS = 100_000
_LOG_STEPS = 25_000
_CHECKPOINT_S = 30.0
_WRAP_UP_S = 6.0
"""Of a time limit, kept for the last validation and the export."""


def train(start: Checkpoint, folder: Path, began_s: float) -> tuple[Checkpoint, int]:
    """Returns the last checkpoint, and the signal that cut the run short or 0. `began_s` is monotonic."""
    began_s -= start.elapsed_s
    console = Console(stderr=True, highlight=False)
    with console.status("Building worlds (the first run also compiles the simulator)"):
        trainer = Trainer(start)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        resolved = start.model_dump_json(include={"settings", "profile"}, indent=2)
        (folder / "settings.json").write_text(resolved + "\n", encoding="utf-8")
        trainer.checkpoint(start.elapsed_s, finished=False).save(folder)
        with _caught_signals() as caught:
            _learn(trainer, start, folder, began_s, console, caught)
            last = trainer.checkpoint(time.monotonic() - began_s, finished=not caught)
            (folder / POLICY_NAME).write_bytes(policy_of(last))
            last.save(folder)
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}. Free some space or choose another.") from error
    return last, caught[0] if caught else 0


def _learn(
    trainer: Trainer, start: Checkpoint, folder: Path, began_s: float, console: Console, caught: list[int]
) -> None:
    settings = start.settings
    total_steps = settings.steps or (float("inf") if settings.minutes else DEFAULT_STEPS)
    # Setting up counts against the time limit, but a first compile must not leave no time to learn.
    limit_s = 60 * (settings.minutes or float("inf"))
    set_up_s = time.monotonic() - began_s - start.elapsed_s
    learning_s = max(limit_s - set_up_s - _WRAP_UP_S, 0.7 * limit_s)

    def done_share() -> float:
        return min(max(trainer.steps / total_steps, (time.monotonic() - began_s - set_up_s) / learning_s), 1.0)

    def passed(every_steps: int) -> bool:
        return trainer.steps % every_steps < settings.robots

    due = [share for share in _VALIDATE_AT if share > done_share() or share == 1]
    saved_s = time.monotonic()
    columns = (TextColumn("{task.description}"), BarColumn(), TaskProgressColumn(), TimeRemainingColumn())
    with Progress(*columns, console=console, refresh_per_second=2) as bar, (folder / METRICS_NAME).open("a") as log:
        line = bar.add_task("success    ?", total=1, completed=done_share())
        while due:
            metrics = trainer.run_round(done_share())
            if not all(abs(value) < float("inf") for value in metrics.values()):
                raise RobotnavError("Training diverged. Lower learning_rate, or check that the reward is finite.")
            share = 1.0 if caught else done_share()
            validating = share >= due[0] or (settings.target_success and passed(_TARGET_CHECK_STEPS))
            if validating:
                score = trainer.validate()
                metrics |= {"validation_success": score.success, "validation_collision": score.collision}
                validated = f"{score.success:.0%} arrive, {score.collision:.1%} collide"
                console.print(f"{trainer.steps:>11,} steps, {time.monotonic() - began_s:4.0f} s: {validated}")
                due = [later for later in due if later > share and score.success < (settings.target_success or 2)]
            if validating or passed(_LOG_STEPS):
                recent = trainer.training_score
                row = {"steps": trainer.steps, "elapsed_s": time.monotonic() - began_s, **recent._asdict(), **metrics}
                print(json.dumps(row), file=log, flush=True)
                bar.update(line, completed=share, description=f"success {recent.success:4.0%}")
            if time.monotonic() - saved_s > _CHECKPOINT_S:
                trainer.checkpoint(time.monotonic() - began_s, finished=False).save(folder)
                saved_s = time.monotonic()


@contextmanager
def _caught_signals() -> Iterator[list[int]]:
    """Collects Ctrl-C and its kin, so that the run can end between rounds with a policy."""
    caught: list[int] = []
    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    previous = [signal.signal(number, lambda number, _: caught.append(number)) for number in numbers]
    try:
        yield caught
    finally:
        for number, handler in zip(numbers, previous, strict=True):
            signal.signal(number, handler)
