"""The simulator, the learner and the replay of one run, and one round of work on them."""

import copy
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch

from robotnav.errors import InputError
from robotnav.navigation.policy_format import PolicySpec, blind_spot
from robotnav_trainer.algorithms import Learner, Sizes, learner_named
from robotnav_trainer.algorithms._replay import Replay
from robotnav_trainer.export import Pilot, export_policy
from robotnav_trainer.features import Features
from robotnav_trainer.rewards import reward_named
from robotnav_trainer.sim.batch import EXAM, PRIVILEGED_SIZE, BatchSimulator, Curriculum, spec_for
from robotnav_trainer.sim.course import training_course, validation_course
from robotnav_trainer.sim.ros_map import load_ros_map
from robotnav_trainer.training.checkpoint import Best, Checkpoint, load_checkpoint
from robotnav_trainer.training.rollout import Collector, Score, examine
from robotnav_trainer.training.settings import TrainSettings

_WARM_UP_ROWS = 4000
_LAST_RATE_SHARE = 0.02


class Trainer:
    def __init__(self, start: Checkpoint) -> None:
        settings, profile, spec = start.settings, start.profile, spec_for(start.profile)
        self._start, self.steps, self.best = start, start.steps, start.best
        if reason := blind_spot(spec.sectors, profile):
            raise InputError(f"Cannot train for {profile.name}: {reason}. Check yaw_deg and masked_deg.")
        # The two cores go to simulating and learning side by side; more threads per product only slow such small ones.
        torch.set_num_threads(1)
        torch.set_flush_denormal(True)
        seed = settings.seed + (start.steps << 31)  # a resumed run must not replay its first episodes
        torch.manual_seed(seed)
        reward, self._learner = reward_named(settings.reward), _new_learner(settings, spec)
        self._replay = Replay(settings.replay, Features(spec).size + PRIVILEGED_SIZE, 2)
        self._restore(start)

        own_maps = [load_ros_map(path) for path in settings.maps]
        course = training_course(profile.body, settings.seed, settings.worlds, own_maps)
        simulator = BatchSimulator(profile, course, settings.robots, seed, Curriculum())
        self._collector = Collector(simulator, self._learner.actor, reward, settings.discount, seed)
        exam_course = validation_course(profile.body, settings.validation_tasks)
        self._exam = BatchSimulator(profile, exam_course, settings.validation_tasks, 0, EXAM, single_round=True)
        self._beside = ThreadPoolExecutor(1)

    def run_round(self, done_share: float) -> dict[str, float]:
        """Step every robot once while the learner updates once. Returns the learner's metrics."""
        settings, metrics = self._start.settings, {}
        collecting = self._beside.submit(self._collector.step)
        if len(self._replay) >= _WARM_UP_ROWS:
            for optimiser in self._learner.optimisers:
                optimiser.param_groups[0]["lr"] = settings.learning_rate * max(1 - done_share, _LAST_RATE_SHARE)
            metrics = self._learner.update(
                [self._replay.sample(settings.batch) for _ in range(settings.critic_updates)]
            )
        if (rows := collecting.result()) is not None:
            self._replay.add(torch.from_numpy(rows))
        self._collector.adopt(self._learner.actor)
        self.steps += settings.robots
        return metrics

    @property
    def training_score(self) -> Score:
        """Of the last few hundred episodes, with their exploration, people and safety margin."""
        return Score.of(np.array(self._collector.recent_outcomes))

    def validate(self) -> Score:
        score = examine(self._collector.pilot, self._exam)
        if self.best is None or score.merit >= Score(self.best.success, self.best.collision).merit:
            self.best = Best(actor=copy.deepcopy(self._learner.actor.state_dict()), steps=self.steps, **score._asdict())
        return score

    def checkpoint(self, elapsed_s: float, finished: bool) -> Checkpoint:
        return self._start.model_copy(
            update={
                "steps": self.steps,
                "elapsed_s": elapsed_s,
                "finished": finished,
                "networks": self._learner.networks.state_dict(),
                "optimisers": [optimiser.state_dict() for optimiser in self._learner.optimisers],
                "replay": None if finished else self._replay.oldest_first(),
                "best": self.best,
            }
        )

    def _restore(self, start: Checkpoint) -> None:
        networks = start.networks
        if not networks and start.settings.start_from:
            networks = load_checkpoint(Path(start.settings.start_from)).networks
        try:
            self._learner.networks.load_state_dict(networks or self._learner.networks.state_dict())
        except RuntimeError as error:
            remedy = "Use the same algo, actor_hidden and critic_hidden."
            raise InputError(f"The networks of {start.settings.start_from} have another shape. {remedy}") from error
        for optimiser, state in zip(self._learner.optimisers, start.optimisers, strict=False):
            optimiser.load_state_dict(state)
        if start.replay is not None:
            self._replay.add(start.replay)


def policy_of(checkpoint: Checkpoint) -> bytes:
    """The ONNX file of a checkpoint's best actor, or of its latest if none has been validated yet."""
    spec, best = spec_for(checkpoint.profile), checkpoint.best
    learner = _new_learner(checkpoint.settings, spec)
    learner.networks.load_state_dict(checkpoint.networks)
    made_by = {"settings": checkpoint.settings.model_dump(mode="json"), "steps": checkpoint.steps}
    if best:
        learner.actor.load_state_dict(best.actor)
        made_by |= {"steps": best.steps, "validation": {"success": best.success, "collision": best.collision}}
    return export_policy(Pilot(spec.model_copy(update={"made_by": made_by}), learner.actor), checkpoint.profile)


def _new_learner(settings: TrainSettings, spec: PolicySpec) -> Learner:
    inputs = Features(spec).size
    sizes = Sizes(inputs, inputs + PRIVILEGED_SIZE, 2, settings.actor_hidden, settings.critic_hidden)
    return learner_named(settings.algo)(sizes)
