import math

import numpy as np
import pytest

from robotnav_trainer.sim.camera_maze import MOVES, PLAN, SIDE, CameraMaze

FORWARD = np.array([4])
MIDDLE = SIDE // 2


def placed(x_m, y_m, heading_deg):
    maze = CameraMaze(1, seed=0)
    maze.agents["x_m"], maze.agents["y_m"], maze.agents["heading_rad"] = x_m, y_m, math.radians(heading_deg)
    return maze


def test_depths_run_from_left_to_right():
    """In the west corridor, 0.3 m from its left wall and 0.7 m from its right one."""
    _, depths_m = placed(1.3, 5.2, 90).look()
    outermost_rad = math.radians(45 - 90 / 35)
    assert depths_m[0, [0, -1]] == pytest.approx(np.array([0.3, 0.7]) / math.sin(outermost_rad), rel=1e-3)
    assert depths_m[0, 6] == pytest.approx(2.8, abs=0.02)


def test_an_apple_is_seen_until_it_is_eaten_for_one_point():
    def apples(maze):
        red, green, blue = maze.look()[0][0].transpose(2, 0, 1)
        return np.argwhere((green > 0.8) & (red < 0.3) & (blue < 0.3))

    maze = placed(1.5, 6.0, 90)
    rows, columns = apples(maze).T
    assert rows.min() > MIDDLE
    assert columns.mean() == pytest.approx(MIDDLE - 0.5, abs=0.5)
    assert sum(maze.step(FORWARD)[0] for _ in range(10)) == 1
    maze.agents["y_m"] = 6.0
    assert not len(apples(maze))


def test_the_goal_pays_ten_and_puts_the_agent_back_on_a_start():
    maze = placed(6.9, 1.5, 0)
    assert maze.step(FORWARD)[0] == 10
    assert (maze.agents["x_m"] % 1, maze.agents["y_m"] % 1) == (0.5, 0.5)


def test_no_random_walk_enters_a_wall():
    maze, random, visited = CameraMaze(50, seed=1), np.random.default_rng(1), set()
    for _ in range(100):
        choices = random.integers(len(MOVES), size=50)
        for _ in range(5):
            maze.step(choices)
            visited |= {(int(agent["x_m"]), int(agent["y_m"])) for agent in maze.agents}
    assert visited == {(x, y) for y, row in enumerate(PLAN[::-1]) for x, cell in enumerate(row) if cell != "#"}
