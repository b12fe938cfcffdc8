import pytest

from robotnav.errors import InputError
from robotnav.goals import parse_area, parse_goals


@pytest.mark.parametrize(
    ("words", "goals"),
    [
        (["3,1"], [3 + 1j]),
        (["3, 1"], [3 + 1j]),
        (["3,", "1", "-2,", "0.5"], [3 + 1j, -2 + 0.5j]),
        (["-2,1", "(0.5 , -1e0)"], [-2 + 1j, 0.5 - 1j]),
        (["3,5;1,25"], [3.5 + 1.25j]),
        (["3,1,", "4,2"], [3 + 1j, 4 + 2j]),
        (["3 1"], [3 + 1j]),
        (["Home", "Küche-2"], ["home", "küche-2"]),
    ],
)
def test_goals_are_read_as_people_type_them(words, goals):
    assert parse_goals(words) == goals


@pytest.mark.parametrize(
    ("word", "complaint"),
    [
        ("nan,1", "finite"),
        ("1,inf", "finite"),
        ("10000,0", "500 m"),
        ("1.7e308,1.7e308", "500 m"),
        ("3,5,1,5", "X,Y"),
        ("3", "X,Y"),
        ("", "X,Y"),
        ("--relativ", "No such option"),
        ("missing.csv", "Cannot read missing.csv"),
    ],
)
def test_a_bad_goal_is_refused_with_the_cause(word, complaint):
    with pytest.raises(InputError, match=complaint):
        parse_goals([word])


def test_a_waypoint_file_stands_for_its_rows_and_a_far_one_is_named_by_line(tmp_path):
    path = tmp_path / "night round.csv"
    path.write_text("x;y\n1,5;0\n2;-1\n")
    assert parse_goals([str(path), "home"]) == [1.5, 2 - 1j, "home"]
    path.write_text("x;y\n1,5;0\n2000;-1\n")
    with pytest.raises(InputError, match="line 3"):
        parse_goals([str(path)])


def test_an_area_is_a_rectangle_or_a_polygon_but_not_a_line():
    assert parse_area("2,1 3, -2") == ((2, 1), (3, 1), (3, -2), (2, -2))
    assert parse_area("0,0 1,0 0,1") == ((0, 0), (1, 0), (0, 1))
    for text in ("2,1", "2,1 2,3", "0,0 1,1 2,2", ""):
        with pytest.raises(InputError, match="no area"):
            parse_area(text)


def test_corners_in_reading_order_are_refused_as_they_would_leave_half_the_area_open():
    with pytest.raises(InputError, match="cross"):
        parse_area("2,0 6,0 2,4 6,4")
    assert len(parse_area("0,0 4,0 4,4 2,1 0,4")) == 5  # concave is fine


def test_a_file_of_several_areas_is_not_taken_for_one(tmp_path):
    (tmp_path / "zones.csv").write_text("Zone,x,y\na,1,1\na,2,2\nb,4,2\nb,5,1\n")
    with pytest.raises(InputError, match="more than one zone"):
        parse_area(str(tmp_path / "zones.csv"))
