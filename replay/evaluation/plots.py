"""Pictures of an evaluation report."""

from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from replay.evaluation.report import MINUTES, POSTS

RIVALS = {"source_only": ("source post only", "--"), "tfidf": ("TF-IDF", ":")}


def save_plots(report: dict[str, Any], folder: Path) -> list[Path]:
    subset = report.get("with_replies") or report["all"]
    figures = {"quality.png": _quality(subset), "reliability.png": _reliability(subset)}
    for name, figure in figures.items():
        figure.savefig(folder / name, dpi=110)
    return [folder / name for name in figures]


def _quality(subset: dict[str, Any]) -> Figure:
    figure = Figure((9, 6), layout="constrained")
    figure.suptitle(f"Mean of events, {subset['threads']:,} threads, with 95% intervals")
    grid = figure.subplots(2, 2, sharey="row", sharex="col")
    for row, (metric, title) in zip(grid, [("auc", "AUC"), ("macro_f1", "Macro-F1")], strict=True):
        row[0].set_ylabel(title)
        for axes, (unit, steps) in zip(row, [("posts", POSTS), ("minutes", MINUTES)], strict=True):
            points = [subset["model"][m]["mean"] for m in (*(f"{n}_{unit}" for n in steps), "end")]
            if points[0][metric] is None:
                axes.text(0.5, 0.5, "no event has both classes", ha="center")
                continue
            ticks = [*map(str, steps), "end"]
            axes.plot(ticks, [point[metric] for point in points], "o-", label="ttt")
            low, high = zip(*(point["intervals"][metric] for point in points), strict=True)
            axes.fill_between(ticks, low, high, alpha=0.15)
            for name, (label, style) in RIVALS.items():
                if rival := subset["baselines"].get(name):
                    axes.axhline(rival["mean"][metric], color="grey", linestyle=style, label=label)
            axes.set_xlabel(f"{unit} after the source" if unit == "minutes" else "posts read")
            axes.label_outer()
    if grid[0, 0].lines:
        figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return figure


def _reliability(subset: dict[str, Any]) -> Figure:
    figure = Figure((5, 6), layout="constrained")
    curve, histogram = figure.subplots(2, sharex=True, height_ratios=[4, 1])
    said, were, threads = (
        [row[column] for row in subset["reliability"]]
        for column in ("probability", "share_of_rumours", "threads")
    )
    curve.plot([0, 1], [0, 1], ":", color="grey")
    curve.plot(said, were, "o-")
    curve.set(title="At the end of the thread, pooled", ylabel="share labelled rumour")
    histogram.bar(said, threads, width=0.05)
    histogram.set(xlabel="probability of an unverified claim", ylabel="threads")
    return figure
