"""What a training run can be told. Flags override a TOML file, which overrides these defaults."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from robotnav.settings import Settings, read_toml, validate

DEFAULT_STEPS = 3_000_000
GPU_DEFAULTS = {"robots": 1024, "batch": 4096, "critic_updates": 2, "replay": 2_000_000}
Widths = Annotated[tuple[Annotated[int, Field(ge=1, le=4096)], ...], Field(min_length=1, max_length=8)]


class TrainSettings(Settings):
    robot: str = "create2"
    algo: str = "sac"
    reward: str = "combined"
    seed: int = Field(0, ge=0, lt=2**31)
    steps: int | None = Field(None, ge=1000)
    """Simulator steps, summed over robots. The same seed and steps give the same policy."""
    minutes: float | None = Field(None, gt=0, le=100_000)
    """Wall time. With neither this nor `steps`, a run takes `DEFAULT_STEPS`."""
    target_success: float | None = Field(None, gt=0, le=1)
    """Stop once validation reaches this share."""
    maps: tuple[str, ...] = ()
    """ROS maps to train on beside the generated worlds."""
    start_from: str | None = None
    """An earlier run's folder, whose networks this run begins with."""

    worlds: int = Field(200, ge=1, le=20_000)
    robots: int = Field(256, ge=1, le=16_384)
    """Simulated at once. Each round steps all of them once, then learns."""
    validation_tasks: int = Field(300, ge=1, le=20_000)
    batch: int = Field(512, ge=8, le=65_536)
    critic_updates: int = Field(1, ge=1, le=64)
    """Per round. The actor has one."""
    replay: int = Field(400_000, ge=20_000, le=50_000_000)
    return_steps: int = Field(6, ge=1, le=64)
    """Rewards summed before the critic's own estimate takes over."""
    discount: float = Field(0.97, gt=0, lt=1)
    learning_rate: float = Field(2e-3, gt=0, le=0.1)
    """At the start; it falls in a straight line to almost nothing."""
    actor_hidden: Widths = (128, 128)
    critic_hidden: Widths = (128, 128)


def resolve_settings(file: Path | None, flags: dict[str, Any], on_gpu: bool) -> TrainSettings:
    """Paths come out absolute, so that a run resumes from any folder. Those in a file are relative to it."""
    values: dict[str, Any] = GPU_DEFAULTS if on_gpu else {}
    for source, given in ((file, read_toml(file) if file else {}), (None, flags)):
        checked, folder = validate(TrainSettings, given, source or "train"), source.parent if source else Path()
        paths = {
            "maps": [str((folder / path).resolve()) for path in checked.maps],
            "start_from": checked.start_from and str((folder / checked.start_from).resolve()),
            "robot": str(folder / checked.robot) if (folder / checked.robot).is_file() else checked.robot,
        }
        values = values | {key: paths.get(key, value) for key, value in given.items()}
    return TrainSettings.model_validate(values)
