"""Distances between bodies and walls. A shape is (front, rear, half width, radius): a box grown by a radius."""

import math

from robotnav.geometry import Floats
from robotnav.profile import Body
from robotnav_trainer.sim.compiled import kernel
from robotnav_trainer.sim.world import GROUP_SIZE

Shape = tuple[float, float, float, float]


def shape_of(body: Body, margin_m: float = 0.0) -> Shape:
    return (body.front_m, body.rear_m, body.width_m / 2, body.radius_m + margin_m)


@kernel
def group_is_within(groups: Floats, group: int, x: float, y: float, reach_m: float) -> bool:
    gap_x = max(groups[group, 0] - x, x - groups[group, 2], 0.0)
    gap_y = max(groups[group, 1] - y, y - groups[group, 3], 0.0)
    return gap_x * gap_x + gap_y * gap_y <= reach_m * reach_m


@kernel
def squared_distance_to_segment(x0: float, y0: float, x1: float, y1: float) -> float:
    """From the origin."""
    dx, dy = x1 - x0, y1 - y0
    along = min(max(-(x0 * dx + y0 * dy) / (dx * dx + dy * dy + 1e-12), 0.0), 1.0)
    return (x0 + along * dx) ** 2 + (y0 + along * dy) ** 2


@kernel
def point_gap_m(shape: Shape, x: float, y: float) -> float:
    """From the outline to a point in the body frame."""
    front, rear, half_width, radius = shape
    return math.sqrt(max(x - front, -rear - x, 0.0) ** 2 + max(abs(y) - half_width, 0.0) ** 2) - radius


@kernel
def _box_to_segment_m(shape: Shape, x0: float, y0: float, x1: float, y1: float) -> float:
    front, rear, half_width, radius = shape
    gap_m = min(point_gap_m(shape, x0, y0), point_gap_m(shape, x1, y1))
    corners_on_left = 0
    for x in (front, -rear):
        for y in (half_width, -half_width):
            gap_m = min(gap_m, math.sqrt(squared_distance_to_segment(x0 - x, y0 - y, x1 - x, y1 - y)) - radius)
            corners_on_left += (x1 - x0) * (y - y0) > (y1 - y0) * (x - x0)
    overlaps = (
        min(x0, x1) <= front and max(x0, x1) >= -rear and min(y0, y1) <= half_width and max(y0, y1) >= -half_width
    )
    return -radius if overlaps and 0 < corners_on_left < 4 else gap_m


@kernel
def wall_gap_m(
    segments: Floats, groups: Floats, shape: Shape, x: float, y: float, heading_rad: float, cap_m: float
) -> float:
    """From the outline to the nearest wall, at most `cap_m`. Zero or less is contact."""
    front, rear, half_width, radius = shape
    reach_m = math.sqrt(max(front, rear) ** 2 + half_width**2) + radius + cap_m
    cos, sin = math.cos(heading_rad), math.sin(heading_rad)
    gap_m = cap_m
    for group in range(len(groups)):
        if not group_is_within(groups, group, x, y, reach_m):
            continue
        for i in range(group * GROUP_SIZE, (group + 1) * GROUP_SIZE):
            x0, y0, x1, y1 = segments[i, 0] - x, segments[i, 1] - y, segments[i, 2] - x, segments[i, 3] - y
            squared_m2 = squared_distance_to_segment(x0, y0, x1, y1)
            if squared_m2 > reach_m * reach_m:
                continue
            if half_width == 0:
                gap_m = min(gap_m, math.sqrt(squared_m2) - radius)
            else:
                ahead0, left0 = cos * x0 + sin * y0, cos * y0 - sin * x0
                gap_m = min(gap_m, _box_to_segment_m(shape, ahead0, left0, cos * x1 + sin * y1, cos * y1 - sin * x1))
    return gap_m
