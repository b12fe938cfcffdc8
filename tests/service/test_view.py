import re

from robotnav.cli.view import draw

EMPTY = {"outline": [[0.0, 0.0]], "hits": [], "route": [], "goal": []}


def marks(scene):
    """(row, column) of each character that is drawn, outside the robot's own cells."""
    lines = [re.sub(r"\x1b\[[\d;]*m", "", line) for line in draw(EMPTY | scene, columns=60, rows=30)]
    cells = {(row, column) for row, line in enumerate(lines) for column, cell in enumerate(line) if cell != " "}
    return cells - {(14, 30), (15, 30)}


def test_ahead_is_up_and_left_is_left():
    # 3 m to each edge: 5 rows and 10 columns a metre.
    assert marks({"hits": [[1.9, 0.95]]}) == {(5, 20)}


def test_a_far_hit_is_left_out_but_a_far_goal_is_drawn_on_the_edge():
    assert marks({"hits": [[0.0, -50.0]]}) == set()
    assert marks({"goal": [[0.0, -50.0]]}) == {(15, 59)}
