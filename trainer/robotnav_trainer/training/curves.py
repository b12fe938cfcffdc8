"""The picture of a run: its learning curves, and some validation paths of its policy."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure

from robotnav.profile import Body
from robotnav_trainer.evaluation.pictures import draw_path, save
from robotnav_trainer.training.rollout import SamplePath

_PANELS = (("success", "validation_success"), ("collision", "validation_collision"), ("value",), ("critic_loss",))


def draw_learning(rows: Sequence[dict[str, float]], body: Body, paths: Sequence[SamplePath], file: Path) -> None:
    figure = Figure(figsize=(15, 7))
    figure.subplots_adjust(0.04, 0.05, 0.99, 0.95, wspace=0.2, hspace=0.3)
    for column, names in enumerate(_PANELS):
        axes = figure.add_subplot(2, len(_PANELS), column + 1, xlabel="million steps", title=names[0].replace("_", " "))
        for name, style, label in zip(names, ("-", "o"), ("training", "validation"), strict=False):
            logged = [row for row in rows if name in row]
            axes.plot([row["steps"] / 1e6 for row in logged], [row[name] for row in logged], style, label=label)
        axes.grid(alpha=0.3)
        axes.legend()
    for column, path in enumerate(paths):
        title = "arrived" if path.arrived else "did not arrive"
        axes = figure.add_subplot(2, len(paths), len(paths) + column + 1, title=title)
        draw_path(axes, path.world, body, path.poses, [path.goal], "tab:blue" if path.arrived else "tab:orange")
    save(figure, file)
