"""Worker processes that each gather and learn at their own pace, and update one shared network without a lock."""

import copy
from contextlib import suppress
from multiprocessing import resource_tracker
from multiprocessing.connection import Connection, wait
from typing import Any, Protocol

import cloudpickle
import torch
from torch import Tensor, multiprocessing, nn

from robotnav.errors import RobotnavError
from robotnav.service.signals import stop_signals_blocked
from robotnav_trainer.algorithms import Learner, Metrics, Recipe, Round, Workplace
from robotnav_trainer.algorithms._hardware import fastest_precision, in_precision, use_one_thread
from robotnav_trainer.algorithms._networks import follow
from robotnav_trainer.algorithms._on_policy import Gatherer, Rollout
from robotnav_trainer.algorithms._stepping import Stepper

_MAX_GRADIENT_NORM = 1.0


class WorkerLearner(Learner, Protocol):
    def loss(self, own: Any, rollout: Rollout) -> tuple[Tensor, dict[str, Tensor]]: ...


class WorkerLoop:
    """A round is the next rollout of any worker. A worker waits while nobody takes its rounds."""

    def __init__(self, learner: WorkerLearner, recipe: Recipe, workplace: Workplace) -> None:
        _create_moments(learner)
        context, self._pipes, self._processes = multiprocessing.get_context("spawn"), [], []
        resource_tracker.ensure_running()  # now, as starting it unblocks signals
        with stop_signals_blocked():  # so Ctrl-C is ours alone. The workers end when their pipes close.
            for part in range(recipe.workers):
                ours, theirs = context.Pipe()
                # Starting a process moves the learner's tensors to shared memory.
                process = context.Process(target=_work, args=(theirs, learner, recipe, part))
                process.start()
                theirs.close()
                self._processes.append(process)
                self._pipes.append(ours)
        pickled = cloudpickle.dumps(workplace)  # with the code of a user's reward
        for pipe in self._pipes:
            pipe.send_bytes(pickled)

    def run_round(self) -> Round:
        ready = wait(self._pipes)
        pipe = next(pipe for pipe in self._pipes if pipe in ready)
        self._pipes.sort(key=lambda other: other is pipe)  # last, so that none starves
        try:
            report = pipe.recv()
            if isinstance(report, RobotnavError):
                raise report
            pipe.send(None)
        except (EOFError, OSError) as error:
            raise RobotnavError("A worker process died. Check the memory, and go on with --resume.") from error
        return report

    def replay(self) -> None:
        return None

    def close(self) -> None:
        for process in self._processes:
            process.kill()
            process.join()


def _create_moments(learner: Learner) -> None:
    """Adam makes its averages on its first step, and they must exist before they can be shared."""
    (optimiser,) = learner.optimisers
    if not optimiser.state:
        for weights in learner.networks.parameters():
            weights.grad = torch.zeros_like(weights)
        optimiser.step()
        optimiser.zero_grad()


def _work(pipe: Connection, learner: WorkerLearner, recipe: Recipe, part: int) -> None:
    use_one_thread()
    own = copy.deepcopy(learner.networks)
    with suppress(EOFError, ConnectionError):  # the run has ended
        workplace: Workplace = pipe.recv()
        torch.manual_seed(workplace.seed + 1 + part)
        try:
            stepper = Stepper(workplace.environments(part, recipe.workers))
            gatherer = Gatherer(stepper, own["actor"])  # type: ignore[arg-type]
            while True:
                follow(own, learner.networks, 1.0)
                rollout, endings = gatherer.gather(recipe.rollout_steps)
                pipe.send(Round(rollout.lived.numel(), endings, _learn(learner, own, rollout, recipe)))
                pipe.recv()
        except RobotnavError as error:
            pipe.send(error)


def _learn(learner: WorkerLearner, own: nn.Module, rollout: Rollout, recipe: Recipe) -> Metrics:
    """Each gradient is worked out on the worker's own copy, and applied to the shared weights."""
    device, shared = torch.device("cpu"), list(learner.networks.parameters())
    for _ in range(recipe.epochs):
        parts = max(round(rollout.lived.numel() / recipe.batch), 1)
        for environments in torch.randperm(rollout.lived.shape[1]).chunk(parts):
            follow(own, learner.networks, 1.0)
            with in_precision(device, fastest_precision(device)):
                loss, metrics = learner.loss(own, rollout.part(environments))
            for weights, gradient in zip(shared, torch.autograd.grad(loss, list(own.parameters())), strict=True):
                weights.grad = gradient.contiguous()
            nn.utils.clip_grad_norm_(shared, _MAX_GRADIENT_NORM)
            learner.optimisers[0].step()
    return {name: value.item() for name, value in metrics.items()}
