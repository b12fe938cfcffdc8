"""The picture of a run: its learning curves, and some validation paths of its policy."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure

from robotnav_trainer.evaluation.pictures import draw_path, save
from robotnav_trainer.training.arena import SamplePath

_PANELS = ("success", "collision", "return", "value", "critic_loss")


def draw_learning(rows: Sequence[dict[str, float]], paths: Sequence[SamplePath], file: Path) -> None:
    figure = Figure(figsize=(15, 7))
    figure.subplots_adjust(0.04, 0.05, 0.99, 0.95, wspace=0.27, hspace=0.3)
    for column, metric in enumerate(_PANELS):
        axes = figure.add_subplot(2, len(_PANELS), column + 1, xlabel="million steps", title=metric.replace("_", " "))
        for name, style, label in ((metric, "-", "training"), (f"validation_{metric}", "o", "validation")):
            logged = [row for row in rows if name in row]
            axes.plot([row["steps"] / 1e6 for row in logged], [row[name] for row in logged], style, label=label)
        axes.grid(alpha=0.3)
    figure.axes[0].legend()
    for column, path in enumerate(paths):
        title = "arrived" if path.arrived else "did not arrive"
        axes = figure.add_subplot(2, len(paths), len(paths) + column + 1, title=title)
        draw_path(axes, path.world, path.body, path.poses, [path.goal], "tab:blue" if path.arrived else "tab:orange")
    save(figure, file)
