"""Paths drawn over their worlds."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from robotnav.errors import InputError
from robotnav.geometry import Floats, Pose
from robotnav.profile import Body
from robotnav_trainer.evaluation.episode import Outcome, Result
from robotnav_trainer.sim.routes import FreeSpace
from robotnav_trainer.sim.tasks import Task
from robotnav_trainer.sim.world import World

_COLOURS = {Outcome.COLLISION: "tab:red", Outcome.TIMEOUT: "tab:orange", Outcome.SUCCESS: "tab:blue"}
_PANELS = 12
_BORDER_M = 2.5


def draw_path(axes: Axes, world: World, body: Body, path: Floats, goals: Sequence[complex], colour: str) -> None:
    """`path` is (poses, 3). The view is the square around it and the goals."""
    shown = np.concatenate([path[:, 0] + 1j * path[:, 1], goals])
    middle_x, middle_y = (shown.real.min() + shown.real.max()) / 2, (shown.imag.min() + shown.imag.max()) / 2
    half_m = max(np.ptp(shown.real), np.ptp(shown.imag)) / 2 + _BORDER_M
    view_m = (middle_x - half_m, middle_y - half_m, middle_x + half_m, middle_y + half_m)
    space = FreeSpace.of(World(world.segments, world.groups, view_m, world.solid_outside), body, half_m / 150)
    first, last = space.centres(np.array([0, space.clearance_m.size - 1]))
    extent = (first.real, last.real, first.imag, last.imag)
    axes.imshow(space.clearance_m == 0, origin="lower", extent=extent, cmap="Greys", vmin=0, vmax=3.5)
    axes.add_collection(LineCollection(list(world.segments[:, :4].reshape(-1, 2, 2)), colors="0.2", linewidths=0.6))
    axes.plot(path[:, 0], path[:, 1], color=colour, linewidth=1.5)
    for pose, fill in ((path[0], "white"), (path[-1], colour)):
        outline = Pose(*pose).to_world(body.outline())
        axes.fill(outline.real, outline.imag, facecolor=fill, edgecolor=colour, zorder=3)
    axes.plot(np.real(goals), np.imag(goals), "*", color="tab:green", markersize=11, zorder=4)
    axes.set(xlim=view_m[::2], ylim=view_m[1::2], aspect="equal")


def draw_run(world: World, body: Body, path: Sequence[Pose], goals: Sequence[complex], file: Path) -> None:
    figure = Figure(figsize=(6, 6), layout="constrained")
    axes = figure.add_subplot(xlabel="x (m)", ylabel="y (m)")
    draw_path(axes, world, body, np.array(path), goals, _COLOURS[Outcome.SUCCESS])
    save(figure, file)


def draw_results(runs: Sequence[tuple[str, Task, Result]], body: Body, file: Path) -> None:
    """Collisions first, then timeouts, then the longest detours."""

    def worst_first(run: tuple[str, Task, Result]) -> tuple[int, float]:
        return list(_COLOURS).index(run[2].outcome), run[1].shortest_m - run[2].driven_m

    shown = sorted(runs, key=worst_first)[:_PANELS]
    columns = min(len(shown), 4)
    rows = math.ceil(len(shown) / columns)
    figure = Figure(figsize=(4 * columns, 4.4 * rows), layout="constrained")
    for index, (name, task, result) in enumerate(shown):
        axes = figure.add_subplot(rows, columns, index + 1)
        draw_path(axes, task.world, body, result.path, [task.goal], _COLOURS[result.outcome])
        driven = f"{result.driven_m:.0f} m for {task.shortest_m:.0f} m, {result.time_s:.0f} s"
        axes.set_title(f"{name}\n{result.outcome}: {driven}", fontsize=10, parse_math=False)
    save(figure, file)


def save(figure: Figure, file: Path) -> None:
    try:
        figure.savefig(file, dpi=100)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot write the picture {file}: {error}. Give a .png in a folder that exists.") from error
