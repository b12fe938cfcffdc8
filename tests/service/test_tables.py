import pytest

from robotnav.errors import InputError
from robotnav.tables import read_table


def points(tmp_path, content):
    path = tmp_path / "tournée 1.csv"
    path.write_bytes(content.encode())
    return [(row.number("x"), row.number("y")) for row in read_table(path, ["x", "y"])]


@pytest.mark.parametrize(
    "content",
    [
        "x,y\n1.5,-2\n3,0.25\n",
        "\ufeffx,y\r\n1.5,-2\r\n3,0.25",
        "X;Y\n1,5;-2\n3;0,25\n",
        "Round of floor 2;;\n\nName;X (m);Y [m]\ndoor;1,5;\N{MINUS SIGN}2\n;;\ndesk;3;0,25\n",
        "y_m\tx_m\n-2\t1.5\n0.25\t3\n",
        'x,y\n"1,5",-2\n3,"0,25"\n',
        "1.5, -2\n\n3, 0.25\n",
        "Morning round\n1,5;-2\n3;0,25\n",
        'x,y\n1.5,-2\n# not 5" wide, "left\n3,0.25\n',
        '"name","x","y"\n"door",1.5,-2\n"# stairs",9,9\n"desk",3,0.25\n',
        "# x (forward), y (left), in metres\n1.5,-2\n3,0.25\n",
        "# y,x\n-2,1.5\n0.25,3\n",
        'X (meters),Y (metres),note\n1.5,-2,"a, b" \n3,0.25,5" wide\n',
        "x [m]  y (m)  yaw [rad]\n1.5  -2  0.6\n3  0.25  0\n",
        "# z [m] y [m] x [m]\n0 -2 1.5\n0 0.25 3\n",
        "# y,x\n# in metres\n\n-2 1.5\n0.25 3\n",
        "x y deg\n1.5 -2 90\n3 0.25 0\n",
        "x m y m\n1.5 -2\n3 0.25\n",
        "# x forward, y left, for a robot 35 cm wide\n1.5,-2\n3,0.25\n",
        "# x | y\n1.5 -2\n3 0.25\n",
        "# two stops\n1.5  -2\n3 2.5e-1\n",
    ],
)
def test_every_way_of_saving_gives_the_same_points(tmp_path, content):
    assert points(tmp_path, content) == [(1.5, -2.0), (3.0, 0.25)]


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ("x,y\n1,2\n\nnan,2\n", "line 4: x = 'nan'"),
        ("x,y\n1,1e999\n", "line 2: y = '1e999'"),
        ("x,y\n1,5,2,5\n", "line 2: 4 values for 2 columns"),
        ('x,y\n"1,234",2\n', "thousands"),
        ("x,y\n#DIV/0!,2\n1,2\n", "line 2: x = '#DIV/0!'"),
        ("name,x,y\na,1,2\nb,1,2\nTotal,2,4\n", "line 4: this looks like"),
        ("x,y\n1\n", "line 2: y is empty"),
        ("x,y,x\n1,2,3\n", "two columns named x"),
        ("x (mm),y (mm)\n100,200\n", "no header row"),
        ("x (cm), y (cm), z (cm)\n80, 50, 0\n", "no header row"),
        ("# x [cm] y [cm] z [cm]\n80 50 0\n", "no header row"),
        ("x pos y pos z pos\n8 5 0\n", "6 words in its header for 3 columns"),
        ("Waypoints in cm\n100,200\n", "in metres: it begins with 'Waypoints in cm'"),
        ("# x (in),y (in)\n10,20\n", "no header row"),
        ("# y left, x forward\n1,2\n", "no header row"),
        ("lat,lon\n48.1,11.5\n", "no header row"),
        ("1,oops\n2,3\n", "no header row"),
        ("x,y\n", "no rows"),
        ('x,y,note\n1,2,"5 inch\n3,4,\n', "not closed"),
        ("# x_cm,y_cm\n100,200\n", "in metres: it begins with '# x_cm,y_cm'"),
        ("name,x,y\ndoor,1,2\n#desk,3,4\n", "line 3: is this a comment"),
        ("", "no header row"),
    ],
)
def test_a_doubtful_table_is_refused_with_the_cause(tmp_path, content, complaint):
    with pytest.raises(InputError, match=complaint):
        points(tmp_path, content)


def test_an_optional_column_is_present_only_where_it_is_filled(tmp_path):
    path = tmp_path / "tasks.csv"
    path.write_text("map,note\nhall,busy\nlab,\n")
    first, second = read_table(path, ["map"], ["note", "length"])
    assert (first.text("map"), first.text("note")) == ("hall", "busy")
    assert "note" not in second
    assert "length" not in first
