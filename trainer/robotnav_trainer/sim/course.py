"""Many worlds, goals and starts packed into flat arrays, for the batched kernels."""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from robotnav.geometry import Floats
from robotnav.profile import Body
from robotnav_trainer.sim.generate import generate_world
from robotnav_trainer.sim.routes import FreeSpace, RouteField
from robotnav_trainer.sim.tasks import TEST_ROUTE_M, Purpose, draw_starts, main_floor
from robotnav_trainer.sim.world import GROUP_SIZE, World

_GOALS_PER_WORLD = 4
_LEAST_GOALS = 60
_GOALS_PER_OWN_MAP = 24
_SHORTEST_ROUTE_M, LONGEST_ROUTE_M = 1.0, 30.0
_TRAINING_STARTS = (48, 16)
"""Winding and direct starts for each goal."""

_PLACES = ("first_group", "end_group", "first_cell", "first_length", "rows", "columns", "goal_cell", "start_cell")
LEG = np.dtype([*((name, "i8") for name in _PLACES), ("origin_x_m", "f8"), ("origin_y_m", "f8")])
"""One start and goal, and where its world and its route field lie in the course's arrays."""


class Course(NamedTuple):
    legs: np.ndarray
    segments: Floats
    groups: Floats
    clearance_m: Floats
    lengths_m: Floats
    moves: np.ndarray
    cell_m: float

    def task_of(self, index: int) -> tuple[World, complex]:
        """The world and the goal of a leg."""
        leg = self.legs[index]
        segments = self.segments[leg["first_group"] * GROUP_SIZE : leg["end_group"] * GROUP_SIZE]
        row, column = divmod(leg["goal_cell"], leg["columns"])
        origin = complex(leg["origin_x_m"], leg["origin_y_m"])
        return World.from_segments(segments), origin + complex(column, row) * self.cell_m


class _Stage(NamedTuple):
    world: World
    space: FreeSpace
    fields: list[tuple[RouteField, np.ndarray]]
    """Each goal's routes, with its start cells."""


def training_course(
    body: Body,
    seed: int,
    worlds: int,
    own_maps: Sequence[World] = (),
    cores: int = 1,
    sides_m: Sequence[float] = (),
    part: slice = slice(None),
    longest_m: float = LONGEST_ROUTE_M,
) -> Course:
    """Generated worlds, whose sides take turns through any `sides_m`. Own maps give about half of the legs.

    `part` picks some of the generated worlds, unless that leaves none.
    """
    generated = range(worlds)[part] or range(worlds)
    goals = max(_GOALS_PER_WORLD, _LEAST_GOALS // worlds)

    def stage(index: int) -> _Stage:
        random = np.random.default_rng([Purpose.TRAINING, seed, index])
        if index < worlds:
            side_m = sides_m[index % len(sides_m)] if sides_m else None
            return training_stage(generate_world(random, body, index, side_m), body, random, goals, 1, longest_m)
        share = math.ceil(len(generated) * goals / (len(own_maps) * _GOALS_PER_OWN_MAP))
        return training_stage(own_maps[index - worlds], body, random, _GOALS_PER_OWN_MAP, share, longest_m)

    with ThreadPoolExecutor(cores) as pool:
        return pack(list(pool.map(stage, [*generated, *range(worlds, worlds + len(own_maps))])))


def training_stage(
    world: World,
    body: Body,
    random: np.random.Generator,
    goals: int,
    share: int = 1,
    longest_m: float = LONGEST_ROUTE_M,
) -> _Stage:
    space = FreeSpace.of(world, body)
    floor = main_floor(space)
    fields = []
    for goal_cell in random.choice(floor, goals):
        field = space.routes_to(goal_cell, longest_m + 20, wall_cost=1.0)
        cells, winds = draw_starts(field, floor, random, (_SHORTEST_ROUTE_M, longest_m), tries=400 * share)
        starts = [cells[winds][: _TRAINING_STARTS[0] * share], cells[~winds][: _TRAINING_STARTS[1] * share]]
        fields.append((field, np.concatenate(starts)))
    return _Stage(world, space, fields)


def validation_course(body: Body, legs: int) -> Course:
    """Tasks like those of the generated test, in other worlds. They are the same for every seed."""
    stages: list[_Stage] = []
    while sum(len(starts) for stage in stages for _, starts in stage.fields) < legs:
        random = np.random.default_rng([Purpose.VALIDATION, 0, len(stages)])
        world = generate_world(random, body, len(stages))
        space = FreeSpace.of(world, body)
        floor = main_floor(space)
        stages.append(_Stage(world, space, []))
        for goal_cell in random.choice(floor, 2):
            field = space.routes_to(goal_cell, TEST_ROUTE_M[1])
            cells, winds = draw_starts(field, floor, random, TEST_ROUTE_M, tries=500)
            stages[-1].fields.append((field, cells[winds][:2]))
    course = pack(stages)
    return course._replace(legs=course.legs[:legs])


def pack(stages: Sequence[_Stage]) -> Course:
    legs = []
    first_group = first_cell = first_length = 0
    for world, space, fields in stages:
        for field, starts in fields:
            place = (first_group, first_group + len(world.groups), first_cell, first_length, *space.clearance_m.shape)
            leg = np.array((*place, field.goal_cell, 0, space.origin.real, space.origin.imag), LEG)
            legs.append(np.repeat(leg, len(starts)))
            legs[-1]["start_cell"] = starts
            first_length += len(field.lengths_m)
        first_group += len(world.groups)
        first_cell += space.clearance_m.size
    return Course(
        np.concatenate(legs),
        np.concatenate([stage.world.segments for stage in stages]),
        np.concatenate([stage.world.groups for stage in stages]),
        np.concatenate([stage.space.clearance_m.ravel() for stage in stages]),
        np.concatenate([field.lengths_m for stage in stages for field, _ in stage.fields]),
        np.concatenate([field.moves for stage in stages for field, _ in stage.fields]),
        stages[0].space.cell_m,
    )
