from pathlib import Path

import pytest

from robotnav.errors import InputError
from robotnav.profile import load_profile

FORMAT_1 = Path(__file__).parent / "format-1.toml"


def test_a_format_1_profile_still_opens_whole_also_as_windows_saves_it(tmp_path):
    profile = load_profile(FORMAT_1)
    assert (profile.name, profile.goal_tolerance_m, profile.body.rear_m) == ("cart", 0.25, 0.3)
    assert (profile.limits.reaction_s, profile.lidar.masked_deg, profile.base.wheel_scale) == (
        0.15,
        ((118, 126),),
        1.02,
    )
    (tmp_path / "my röbot.toml").write_text(FORMAT_1.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert load_profile(tmp_path / "my röbot.toml") == profile


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("max_speed_m_s = 0.4", "max_speed_m_s = 400", "limits.max_speed_m_s = 400"),
        ("width_m", "widht_m", "unknown key body.widht_m"),
        ("rear_m = 0.3", "radius_m = 0.3", "either radius_m"),
        ("0.25", "0,25", "not valid TOML"),
        ("format_version = 1", "format_version = 2", "format_version"),
    ],
)
def test_a_mistake_is_named(tmp_path, old, new, complaint):
    (tmp_path / "bad.toml").write_text(FORMAT_1.read_text().replace(old, new))
    with pytest.raises(InputError, match=complaint):
        load_profile(tmp_path / "bad.toml")
