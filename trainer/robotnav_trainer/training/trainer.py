"""The simulator, the learner and the replay of one run, and one round of work on them."""

import copy
import math
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from robotnav.errors import InputError
from robotnav.navigation.policy_format import blind_spot
from robotnav.navigation.sectors import SectorLayout
from robotnav_trainer.algorithms import Learner, Recipe, learner_named
from robotnav_trainer.algorithms._networks import follow
from robotnav_trainer.algorithms._replay import Replay
from robotnav_trainer.export import Pilot, export_policy
from robotnav_trainer.features import FeatureModule, Features, PlainFeatures
from robotnav_trainer.rewards import Reward, reward_named
from robotnav_trainer.sim.batch import EXAM, PRIVILEGED_SIZE, BatchSimulator, Curriculum, spec_for
from robotnav_trainer.sim.course import training_course, validation_course
from robotnav_trainer.sim.ros_map import load_ros_map
from robotnav_trainer.sim.world import World
from robotnav_trainer.training.checkpoint import Best, Checkpoint, Weights, load_checkpoint
from robotnav_trainer.training.hardware import CudaGraph, fastest_precision
from robotnav_trainer.training.rollout import Collector, SamplePath, Score, examine
from robotnav_trainer.training.settings import TrainSettings

_WARM_UP_STEPS = 4000
_LAST_RATE_SHARE = 0.02
_LUCK = 0.015
"""A later policy has learned for longer, so an earlier one must beat it by more than the luck of a few tasks."""
_AVERAGED_SHARE = 0.08
"""The policy is the actor averaged over about this last share of the rounds so far, which cancels its jitter."""


class Ingredients(NamedTuple):
    """All that a run takes from the user's files, so that it can be sent to another computer."""

    start: Checkpoint
    reward: Reward
    own_maps: list[World]
    networks: Weights
    """To begin with; empty for new ones."""
    resumed: bool

    @classmethod
    def gather(cls, start: Checkpoint, resumed: bool = False) -> "Ingredients":
        settings, networks = start.settings, start.networks
        if not networks and settings.start_from:
            networks = load_checkpoint(Path(settings.start_from)).networks
        reward = reward_named(settings.reward, settings.potential)
        return cls(start, reward, [load_ros_map(path) for path in settings.maps], networks, resumed)


class Trainer:
    def __init__(self, ingredients: Ingredients, device: torch.device, cores: int) -> None:
        start, reward, own_maps, networks, _ = ingredients
        self._features = features = _features_of(start)
        settings, profile, sectors = start.settings, start.profile, features.spec.sectors
        self._start, self.steps, self.best = start, start.steps, start.best
        self.sample_paths: list[SamplePath] = []
        if reason := blind_spot(sectors, profile):
            raise InputError(f"Cannot train for {profile.name}: {reason}. Check yaw_deg and masked_deg.")
        torch.set_num_threads(1)  # more threads per product only slow such small ones
        torch.set_flush_denormal(True)
        seed = settings.seed + (start.steps << 31)  # a resumed run must not replay its first episodes
        torch.manual_seed(seed)
        with device:
            self._learner = _new_learner(settings, features)
        self._restore(start, networks)
        self._averaged = copy.deepcopy(self._learner.actor).requires_grad_(False)

        worlds, sides_m = settings.worlds, settings.world_sides_m
        if not settings.domain_randomisation:
            worlds, sides_m = 1, sides_m[len(sides_m) // 2 :]
        course = training_course(profile.body, settings.seed, worlds, own_maps, cores, sides_m)
        on_gpu = device.type == "cuda"
        simulator = BatchSimulator(
            profile, course, settings.robots, seed, _curriculum(settings), cores if on_gpu else 1, sectors
        )
        self._collector = Collector(simulator, Pilot(features, self._learner.actor), reward, settings.discount, seed)
        exam_course = validation_course(profile.body, settings.validation_tasks)
        self._exam = BatchSimulator(profile, exam_course, settings.validation_tasks, 0, EXAM, sectors=sectors)

        # A mistake in the user's reward must show before the run has a folder.
        reward(self._exam.step(np.zeros((settings.validation_tasks, 2), np.float32)), settings.discount)

        first_step = self._collector.first_step
        self._replay = Replay(settings.replay, first_step, settings.return_steps, settings.discount, device)
        for rows in [] if start.replay is None else start.replay:
            self._replay.add_round(rows)
        self._replay.add(first_step)
        self._device, self._precision = device, fastest_precision(device)
        self._learn = CudaGraph(self._update) if on_gpu else self._update
        self._beside = ThreadPoolExecutor(1) if cores > 1 and not on_gpu else None

    def run_round(self, done_share: float) -> dict[str, Tensor]:
        """Step every robot once while the learner updates once. Returns the learner's metrics."""
        settings, metrics = self._start.settings, {}
        collecting = self._beside.submit(self._collector.step) if self._beside else None
        if len(self._replay) >= min(_WARM_UP_STEPS, settings.replay // 2):
            rate_share = max(1 - done_share, _LAST_RATE_SHARE) if settings.learning_rate_falls else 1.0
            for optimiser in self._learner.optimisers:
                optimiser.param_groups[0]["lr"].fill_(settings.learning_rate * rate_share)
            metrics = self._learn()
        self._replay.add(collecting.result() if collecting else self._collector.step())
        self.steps += settings.robots
        follow(self._collector.pilot.actor, self._learner.actor, 1.0)
        follow(self._averaged, self._learner.actor, min(settings.robots / (_AVERAGED_SHARE * self.steps), 1.0))
        return metrics

    @property
    def training_score(self) -> Score:
        """Of the last few hundred episodes, with their exploration, people and safety margin."""
        return Score.of(np.array(self._collector.recent_outcomes))

    def validate(self) -> Score:
        actor = copy.deepcopy(self._averaged).cpu()
        score, paths = examine(Pilot(self._features, actor).eval(), self._exam)
        self.sample_paths = self.sample_paths or paths
        top_merit = max(score.merit, self.best.top_merit) if self.best else score.merit
        if score.merit >= top_merit - _LUCK:
            self.best = Best(actor=actor.state_dict(), steps=self.steps, top_merit=top_merit, **score._asdict())
            self.sample_paths = paths
        return score

    def checkpoint(self, elapsed_s: float, finished: bool) -> Checkpoint:
        return self._start.model_copy(
            update={
                "steps": self.steps,
                "elapsed_s": elapsed_s,
                "finished": finished,
                "networks": self._learner.networks.state_dict(),
                "optimisers": [optimiser.state_dict()["state"] for optimiser in self._learner.optimisers],
                "replay": None if finished else self._replay.oldest_first(),
                "best": self.best,
            }
        )

    def _update(self) -> dict[str, Tensor]:
        settings, precision = self._start.settings, self._precision
        batches = [self._replay.sample(settings.batch, precision) for _ in range(settings.critic_updates)]
        # No cache: it would hold weights from before the optimiser's step.
        with torch.autocast(self._device.type, torch.bfloat16, precision != torch.float32, cache_enabled=False):
            return {name: value.detach() for name, value in self._learner.update(batches).items()}

    def _restore(self, start: Checkpoint, networks: Weights) -> None:
        try:
            self._learner.networks.load_state_dict(networks or self._learner.networks.state_dict())
        except RuntimeError as error:
            remedy = "Use the same algo, inputs, actor_hidden and critic_hidden."
            raise InputError(f"The networks of {start.settings.start_from} have another shape. {remedy}") from error
        for optimiser, state in zip(self._learner.optimisers, start.optimisers, strict=False):
            optimiser.load_state_dict(optimiser.state_dict() | {"state": state})


def policy_of(checkpoint: Checkpoint) -> bytes:
    """The ONNX file of a checkpoint's best actor, or of its latest if none has been validated yet."""
    features, best = _features_of(checkpoint), checkpoint.best
    learner = _new_learner(checkpoint.settings, features)
    learner.networks.load_state_dict(checkpoint.networks)
    # Folders are left out: a policy file travels, and they name the user.
    settings = checkpoint.settings.model_dump(mode="json")
    settings |= {"robot": checkpoint.profile.name, "maps": [Path(path).name for path in checkpoint.settings.maps]}
    settings |= {key: settings[key] and Path(settings[key]).name for key in ("start_from", "reward", "potential")}
    made_by = {"settings": settings, "steps": checkpoint.steps}
    if best:
        learner.actor.load_state_dict(best.actor)
        made_by |= {"steps": best.steps, "validation": {"success": best.success, "collision": best.collision}}
    features.spec = features.spec.model_copy(update={"made_by": made_by})
    return export_policy(Pilot(features, learner.actor), checkpoint.profile)


def _features_of(checkpoint: Checkpoint) -> FeatureModule:
    settings = checkpoint.settings
    spec = spec_for(checkpoint.profile, SectorLayout(field_of_view_rad=math.radians(settings.field_of_view_deg)))
    return PlainFeatures(spec) if settings.inputs == "plain" else Features(spec)


def _curriculum(settings: TrainSettings) -> Curriculum:
    return Curriculum(
        guided_share=settings.guided_share,
        crowded_share=settings.crowded_share,
        margin_m=settings.margin_m,
        randomised=settings.domain_randomisation,
        episodes_per_world=settings.episodes_per_world,
        timeout_steps=settings.timeout_steps,
        privileged=settings.critic_sees_truth,
    )


def _new_learner(settings: TrainSettings, features: FeatureModule) -> Learner:
    widths = (features.size, features.size + PRIVILEGED_SIZE, 2, settings.actor_hidden, settings.critic_hidden)
    recipe = Recipe(*widths, settings.target_rate, settings.policy_noise)
    return learner_named(settings.algo)(recipe)
