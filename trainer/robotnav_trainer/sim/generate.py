"""Random floor plans: offices, flats, mazes, clutter, dead ends, posts and open floor."""

import cmath
import math
from collections.abc import Callable
from itertools import pairwise

import numpy as np

from robotnav.geometry import Points
from robotnav.profile import Body
from robotnav_trainer.sim.routes import passage_radius_m
from robotnav_trainer.sim.scenes import enclosure
from robotnav_trainer.sim.world import World, box, regular_polygon

_DARK_SHARE = 0.05
_UNIT_BOX = box(-0.5, -0.5, 0.5, 0.5)


class Plan:
    """A square floor being furnished. Sizes are for a small robot, and grow by `scale` for a large one."""

    def __init__(self, random: np.random.Generator, side_m: float, body: Body) -> None:
        self.random = random
        self.narrowest_m = 2 * passage_radius_m(body) + 0.08
        self.scale = max(1.0, self.narrowest_m / 0.75)
        self.side_m = side_m * self.scale
        self.solids: list[Points] = []
        self.thickness_m = random.uniform(0.05, 0.3)

    def size_m(self, low_m: float, high_m: float) -> float:
        return self.random.uniform(low_m, high_m) * self.scale

    def spot(self) -> complex:
        return complex(*self.random.uniform(0, self.side_m, 2))

    def direction(self) -> complex:
        return cmath.rect(1, self.random.uniform(0, math.tau))

    def per_area(self, low_per_m2: float, high_per_m2: float) -> range:
        return range(round(self.random.uniform(low_per_m2, high_per_m2) * (self.side_m / self.scale) ** 2))

    def wall(self, start: complex, end: complex, doors: int = 0) -> None:
        length_m = abs(end - start)
        along, from_m = (end - start) / length_m, 0.0
        for door in range(doors):
            share_m = length_m / doors
            width_m = min(self.narrowest_m + self.random.exponential(0.4), share_m)
            at_m = door * share_m + self.random.uniform(0, share_m - width_m)
            self._slab(start, along, from_m, at_m)
            from_m = at_m + width_m
        self._slab(start, along, from_m, length_m)

    def _slab(self, start: complex, along: complex, from_m: float, to_m: float) -> None:
        if to_m > from_m + 0.01:
            self.solids.append(start + along * box(from_m, -self.thickness_m / 2, to_m, self.thickness_m / 2))

    def furnish(self, low_per_m2: float, high_per_m2: float) -> None:
        for _ in self.per_area(low_per_m2, high_per_m2):
            at, facing, kind = self.spot(), self.direction(), self.random.random()
            corners = _UNIT_BOX.real * self.size_m(0.3, 1.8) + 1j * _UNIT_BOX.imag * self.size_m(0.3, 1.0)
            if kind < 0.45:  # a cabinet, often square to the walls
                self.solids.append(at + corners * (facing if kind < 0.2 else 1))
            elif kind < 0.65:  # a blob
                lumps = self.random.uniform(0.6, 1.0, 7)
                self.solids.append(at + regular_polygon(0, self.size_m(0.15, 0.8), 7) * lumps * facing)
            else:  # a table, or a single leg
                legs = corners[: 4 if kind < 0.8 else 1] * facing + at
                self.solids += [leg + _UNIT_BOX * self.random.uniform(0.02, 0.08) for leg in legs]


def _rooms(plan: Plan, corner: complex, across: complex, up: complex, corridors: bool) -> None:
    """Split a rectangle again and again, by walls with doors or by corridors lined with rooms."""
    if abs(across) < abs(up):
        across, up = up, across
    if abs(across) < plan.size_m(3.5, 8):
        return
    first = across * plan.random.uniform(0.35, 0.65)
    gap = across / abs(across) * (plan.narrowest_m + plan.size_m(0.4, 1.8)) if corridors and abs(across) > 9 else 0
    for side in (first - gap / 2, first + gap / 2) if gap else (first,):
        doors = max(1, round(abs(up) / plan.size_m(3, 6 if gap else 12)))
        plan.wall(corner + side, corner + side + up, doors)
    _rooms(plan, corner, first - gap / 2, up, corridors and plan.random.random() < 0.5)
    _rooms(plan, corner + first + gap / 2, across - first - gap / 2, up, corridors and plan.random.random() < 0.5)


def flat(plan: Plan) -> None:
    _rooms(plan, 0, plan.side_m, 1j * plan.side_m, corridors=plan.random.random() < 0.5)
    plan.furnish(0.0, 0.15)


def offices(plan: Plan) -> None:
    """Blocks of one-door rooms between corridors."""

    def spans(low_m: float, high_m: float) -> list[tuple[float, float]]:
        found, at_m = [], plan.size_m(-3, 2)
        while at_m < plan.side_m - 2:
            end_m = at_m + plan.size_m(low_m, high_m)
            found.append((max(at_m, 0), min(end_m, plan.side_m)))
            at_m = end_m + plan.narrowest_m + plan.size_m(0.4, 2.2)
        return found

    for y0, y1 in spans(5, 10):
        middle = (y0 + y1) / 2
        for x0, x1 in spans(6, 18):
            edges = np.linspace(x0, x1, max(2, round((x1 - x0) / plan.size_m(2.5, 5)) + 1))
            for x in edges:
                plan.wall(complex(x, y0), complex(x, y1))
            for left, right in pairwise(edges):
                for y, door_chance in ((y0, 0.9), (middle, 0.2), (y1, 0.9)):
                    plan.wall(complex(left, y), complex(right, y), int(plan.random.random() < door_chance))
    plan.furnish(0.0, 0.12)


def maze(plan: Plan) -> None:
    """A random spanning tree of cells, with some more walls taken out to make loops."""
    count = int(plan.side_m / (plan.narrowest_m + plan.thickness_m + plan.size_m(0.3, 1.8)))
    pitch_m, keep_chance = plan.side_m / count, plan.random.uniform(0.65, 0.95)
    regions = np.arange(count * count).reshape(count, count)
    for index in plan.random.permutation(2 * count * (count - 1)):
        transposed, line, cell = np.unravel_index(index, (2, count - 1, count))
        view, along, across = (regions.T, 1j, 1) if transposed else (regions, 1, 1j)
        if view[line, cell] != view[line + 1, cell]:
            regions[regions == view[line, cell]] = view[line + 1, cell]
        elif plan.random.random() < keep_chance:
            start = (cell * along + (line + 1) * across) * pitch_m
            plan.wall(start, start + along * pitch_m)
    plan.furnish(0.0, 0.03)


def clutter(plan: Plan) -> None:
    plan.furnish(0.15, 0.4)


def dead_ends(plan: Plan, low_per_m2: float = 0.02, high_per_m2: float = 0.04) -> None:
    """Free-standing walls, corners and U shapes."""
    for _ in plan.per_area(low_per_m2, high_per_m2):
        corners = _UNIT_BOX.real * plan.size_m(1.5, 6) + 1j * _UNIT_BOX.imag * plan.size_m(1.5, 5)
        corners = plan.spot() + corners * plan.direction()
        for side in range(plan.random.choice([1, 2, 3, 3])):
            plan.wall(corners[side], corners[side + 1])
    plan.furnish(0.0, 3 * high_per_m2)


def posts(plan: Plan) -> None:
    """Thickets of round posts."""
    radius_m = plan.random.uniform(0.03, 0.15)
    for _ in plan.per_area(0.4, 1.0):
        at = plan.spot()
        for _ in range(plan.random.geometric(0.45)):
            plan.solids.append(regular_polygon(at, radius_m, 5))
            at += plan.direction() * plan.random.uniform(0.15, 0.3)


def open_floor(plan: Plan) -> None:
    dead_ends(plan, 0.004, 0.01)


# Each kind with the range of its side in metres; one listed twice comes twice as often.
_KINDS: tuple[tuple[Callable[[Plan], None], float, float], ...] = (
    (offices, 16, 26),
    (flat, 12, 22),
    (maze, 12, 18),
    (clutter, 12, 16),
    (offices, 16, 26),
    (dead_ends, 14, 22),
    (flat, 12, 22),
    (posts, 8, 11),
    (open_floor, 22, 26),
)


def generate_world(random: np.random.Generator, body: Body, index: int, side_m: float | None = None) -> World:
    """`index` steps through the kinds in turn, so that even a few worlds hold them all."""
    build, low_m, high_m = _KINDS[index % len(_KINDS)]
    plan = Plan(random, side_m or random.uniform(low_m, high_m), body)
    build(plan)
    if build is not open_floor:
        plan.solids += enclosure(0, 0, plan.side_m, plan.side_m)
    dark = random.random(len(plan.solids)) < _DARK_SHARE
    return World.from_polygons(plan.solids, dark.tolist(), (0.0, 0.0, plan.side_m, plan.side_m))
