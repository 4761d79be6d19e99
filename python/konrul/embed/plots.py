"""The paper's figure of loss distributions, and embedded against true distance."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from konrul.embed.evaluate import BASELINES, Row
from konrul.embed.protocol import Protocol


def plot(table: Sequence[Row], folder: Path) -> None:
    rows = [row for row in table if row.method not in BASELINES]
    _grid(rows, _losses, "log10 of a pair's loss", "density").savefig(folder / "losses.png")
    _grid(rows, _distances, "true distance", "embedded").savefig(folder / "distances.png")


def _grid(rows: Sequence[Row], draw: Callable[[Axes, Row], None], x: str, y: str) -> Figure:
    methods = list(dict.fromkeys(row.method for row in rows))
    figure = Figure(figsize=(2.8 * len(methods), 2.8 * len(Protocol)), layout="constrained")
    grid = figure.subplots(len(Protocol), len(methods), sharex="row", sharey="row", squeeze=False)
    for row in rows:
        axes = grid[list(Protocol).index(row.protocol), methods.index(row.method)]
        axes.set_title(f"{row.method}, {row.protocol}")
        draw(axes, row)
    figure.supxlabel(x)
    figure.supylabel(y)
    return figure


def _losses(axes: Axes, row: Row) -> None:
    """As in the paper, a loss of zero is left out, since it has no logarithm."""
    for label, pairs in (("train", row.train), ("test", row.test)):
        if (losses := pairs.losses[pairs.losses > 0]).size:
            logs = np.log10(losses).clip(-10, 6)
            axes.hist(logs, bins=48, range=(-10, 6), density=True, histtype="step", label=label)
            axes.legend(loc="upper left")


def _distances(axes: Axes, row: Row) -> None:
    axes.plot(row.test.true, row.test.embedded, ".", markersize=2, alpha=0.3)
    axes.plot([0, row.test.true.max()], [0, row.test.true.max()], color="black", linewidth=0.5)
    axes.set_xscale("symlog")
    axes.set_yscale("symlog")
