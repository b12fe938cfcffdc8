"""Small fixed worlds for demonstrations and checks. In each the robot starts at the origin, facing along x."""

from robotnav.geometry import Points
from robotnav_trainer.sim.world import World, box


def enclosure(x0_m: float, y0_m: float, x1_m: float, y1_m: float) -> list[Points]:
    """Four walls around the given floor."""
    thickness_m = 0.1
    return [
        box(x0_m - thickness_m, y0_m - thickness_m, x0_m, y1_m + thickness_m),
        box(x1_m, y0_m - thickness_m, x1_m + thickness_m, y1_m + thickness_m),
        box(x0_m, y0_m - thickness_m, x1_m, y0_m),
        box(x0_m, y1_m, x1_m, y1_m + thickness_m),
    ]


def demo_room() -> World:
    """An 8 x 6 m room with a crate between the origin and (4, 0)."""
    return World.from_polygons([*enclosure(-2, -3, 6, 3), box(1.7, -0.6, 2.4, 0.5), box(4.8, 1.8, 6, 3)])


def doorway(width_m: float = 0.9) -> World:
    """Two rooms, with (4, 0) in the second and the door between them off to the left."""
    wall = [box(2, -3, 2.1, 1 - width_m / 2), box(2, 1 + width_m / 2, 2.1, 3)]
    return World.from_polygons([*enclosure(-2, -3, 6, 3), *wall])


def dead_end() -> World:
    """A U, 3 m wide and 4 m deep, that holds the origin and closes the way to (4, 0)."""
    u_shape = [box(2, -1.6, 2.1, 1.6), box(-2, 1.5, 2, 1.6), box(-2, -1.6, 2, -1.5)]
    return World.from_polygons([*enclosure(-5, -4, 6, 4), *u_shape])
