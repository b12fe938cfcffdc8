"""The finished runs in a comparison's folder, as one table and as learning curves."""

import csv
import json
import statistics
from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from rich import box
from rich.table import Column, Table

from robotnav_trainer.comparison.job import SCORES_NAME
from robotnav_trainer.evaluation.pictures import save
from robotnav_trainer.training.run_folder import METRICS_NAME

TABLE_NAME = "results.csv"
CURVES_NAME = "curves.png"
_HEADINGS = {
    "success": "success %",
    "collision": "collide %",
    "timeout": "timeout %",
    "spl": "SPL %",
    "return": "return",
}


class Run(NamedTuple):
    scores: dict[str, Any]
    metrics: list[dict[str, float]]


Groups = dict[str, list[Run]]
"""By learner and reward, as in `sac_combined`, with one run for each seed."""


def finished_runs(folder: Path) -> Groups:
    """The best first."""
    groups = defaultdict(list)
    for path in sorted(folder.glob(f"*_seed*/{SCORES_NAME}")):
        metrics = list(map(json.loads, (path.parent / METRICS_NAME).read_bytes().splitlines()))
        groups[path.parent.name.rpartition("_seed")[0]].append(Run(json.loads(path.read_bytes()), metrics))
    main = "return" if "return" in _scores(groups) else "success"
    return dict(sorted(groups.items(), key=lambda group: -_mean_and_spread(group[1], main)[0]))


def save_table(groups: Groups, folder: Path) -> None:
    with (folder / TABLE_NAME).open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(
            ["algo", "reward", "seeds", *(score + part for score in _scores(groups) for part in ("", "_sd"))]
        )
        for name, runs in groups.items():
            algo, _, reward = name.partition("_")
            figures = [f"{value:.4f}" for score in _scores(groups) for value in _mean_and_spread(runs, score)]
            writer.writerow([algo, reward.lstrip("-"), len(runs), *figures])


def as_table(groups: Groups) -> Table:
    table = Table("algo", Column("reward", overflow="fold"), box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 1, 0, 0))
    for heading in ("seeds", *map(_HEADINGS.__getitem__, _scores(groups))):
        table.add_column(heading, justify="right", no_wrap=True)
    for name, runs in groups.items():
        table.add_row(*name.split("_", 1), str(len(runs)), *(_figure(runs, score) for score in _scores(groups)))
    return table


def draw_curves(groups: Groups, file: Path) -> None:
    """The mean over seeds, in a band from the worst seed to the best."""
    figure = Figure(figsize=(12, 4.5), layout="constrained")
    colours = colormaps["tab10" if len(groups) <= 10 else "tab20"]
    metrics = ("success", "return" if "return" in _scores(groups) else "collision")
    for axes, metric in zip(figure.subplots(1, 2), metrics, strict=True):
        for index, (name, runs) in enumerate(groups.items()):
            steps = np.array([row["steps"] for row in min(runs, key=lambda run: run.metrics[-1]["steps"]).metrics])
            curves = np.array([np.interp(steps, *_curve(run, metric)) for run in runs])
            colour = colours(index % colours.N)
            axes.plot(steps / 1e6, curves.mean(axis=0), color=colour, label=name.replace("_", " ", 1))
            axes.fill_between(steps / 1e6, curves.min(axis=0), curves.max(axis=0), color=colour, alpha=0.15, lw=0)
        axes.set(xlabel="million steps", title=f"{metric} in training", ylim=(0, None if metric == "return" else 1))
        axes.grid(alpha=0.3)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right upper")
    save(figure, file)


def _scores(groups: Groups) -> list[str]:
    """Lidar runs have no return, as each has its own reward, and camera runs have little else."""
    return [score for score in _HEADINGS if all(score in runs[0].scores for runs in groups.values())]


def _figure(runs: list[Run], score: str) -> str:
    mean, spread = np.multiply(_mean_and_spread(runs, score), 100 if _HEADINGS[score].endswith("%") else 1)
    return f"{mean:.1f}" + (f" ± {spread:.1f}" if spread >= 0 else "")


def _curve(run: Run, metric: str) -> tuple[list[float], list[float]]:
    return [row["steps"] for row in run.metrics], [row[metric] for row in run.metrics]


def _mean_and_spread(runs: list[Run], score: str) -> tuple[float, float]:
    values = [run.scores[score] for run in runs]
    return statistics.mean(values), statistics.stdev(values) if len(values) > 1 else float("nan")
