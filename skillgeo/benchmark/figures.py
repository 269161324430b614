"""The figures of a benchmark's page. The first standing is the method that was run."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from skillgeo.benchmark.standings import Standing, by_difficulty
from skillgeo.report.figures import style

_LABEL = 34  # characters
_MARGIN = 2.5  # inches, for those
_TITLES = {"share": "Share of capacity", "reached": "States reached", "regret": "Goal regret"}


@style.drawing
def overall(standings: Sequence[Standing], tasks: Sequence[str]) -> Figure:
    """Interquartile means with their intervals. Every standing must have run every task."""
    figure = style.canvas(height=0.95 + 0.27 * len(standings))
    width = (style.WIDE - _MARGIN) / len(_TITLES)
    for column, (metric, title) in enumerate(_TITLES.items()):
        left = _MARGIN + column * width
        axes = style.panel(figure, left=left, right=style.WIDE - left - width + 0.4, bottom=0.4)
        for row, standing in enumerate(standings):
            pooled, colour = standing.pooled(tasks, metric), style.GREY if row else style.LEARNED
            assert pooled is not None
            axes.barh(row, pooled.value, 0.6, color=colour, alpha=0.45)
            if pooled.low is not None and pooled.high is not None:
                axes.plot([pooled.low, pooled.high], [row, row], "|-", color=style.INK, lw=1.2)
        names = [style.shorten(each.method, _LABEL) * (column == 0) for each in standings]
        axes.set_yticks(range(len(standings)), names, color=style.INK)
        axes.set(xlim=(0, 1), ylim=(len(standings) - 0.4, -0.6), title=title)
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.grid(axis="x")
    return figure


@style.drawing
def profile(standings: Sequence[Standing], tasks: Sequence[str]) -> Figure:
    """The share of each method under each difficulty."""
    groups = by_difficulty(tasks)
    own, *others = standings
    standings = [own, *(each for each in others if any(map(each.seeds, groups.values())))]
    shares = np.array(
        [
            [pooled.value if (pooled := each.pooled(some)) else np.nan for some in groups.values()]
            for each in standings
        ]
    )
    figure = style.canvas(height=0.6 + 0.3 * len(standings))
    axes = style.panel(figure, left=_MARGIN, right=0.4, bottom=0.15, top=0.4)
    axes.imshow(shares, cmap=style.SEQUENTIAL, vmin=0, vmax=1, aspect="auto")
    for (row, column), share in np.ndenumerate(shares):
        text = "not run" if np.isnan(share) else f"{share:.0%}"
        colour = "white" if share > 0.55 else style.INK
        font: dict[str, Any] = {} if row else {"family": style.WHOLE_FONT, "weight": "bold"}
        axes.text(column, row, text, ha="center", va="center", color=colour, **font)
    names = [style.shorten(each.method, _LABEL) for each in standings]
    axes.set_yticks(range(len(standings)), names, color=style.INK)
    axes.set_xticks(range(len(groups)), list(groups), color=style.INK)
    axes.tick_params(length=0, labeltop=True, labelbottom=False)
    axes.spines[:].set_visible(False)
    return figure


@style.drawing
def each_task(standings: Sequence[Standing], tasks: Sequence[str]) -> Figure:
    """Each seed of the method, among the medians of the others."""
    figure = style.canvas(height=3.7)
    axes = style.panel(figure, bottom=0.6, top=0.45)
    own, *others = standings
    runs = [(tasks.index(score.task), score) for score in own.scores]
    medians = [
        (place, found["share"])
        for place, task in enumerate(tasks)
        for each in others
        if (found := each.medians(task))
    ]
    layers = (
        (medians, "_", style.GREY, "reference methods"),
        (
            [(at, run.random_share) for at, run in runs],
            "x",
            style.VERMILION,
            "as many random policies",
        ),
        (
            [(at, run.share) for at, run in runs],
            "o",
            style.LEARNED,
            style.shorten(own.method, _LABEL),
        ),
    )
    for points, marker, colour, label in layers:
        if points:
            size = 16 if marker == "_" else 6
            axes.plot(*np.transpose(points), marker, color=colour, ms=size, label=f" {label}")
    axes.set_xticks(range(len(tasks)), [task.replace("_", "\n") for task in tasks], color=style.INK)
    axes.set(xlim=(-0.5, len(tasks) - 0.5), ylim=(-0.02, 1.03), ylabel=_TITLES["share"])
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(axis="y")
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=3, reverse=True)
    return figure
