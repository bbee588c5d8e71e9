"""The model table, the per-event table, the sweep of k, and the t-SNE picture.

python -m benchmarks.paper PATH [DEVICE]
"""

import os
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import torch
from matplotlib.figure import Figure
from sklearn.manifold import TSNE

from benchmarks.paper.baselines import BASELINES
from benchmarks.paper.runs import SEED, Run, hold_out, labelled
from benchmarks.results import RESULTS, save
from replay.evaluation.metrics import measure
from ttt_core.config import PRESETS

COMMAND = "python -m benchmarks.paper PATH"
NARROW = 48
FULL = Run("ttt-g-td", 768)
SAME_WIDTH = {name: Run(name, NARROW) for name in PRESETS}
RIVALS = {name: Run(name) for name in BASELINES}
SWEEP = [Run("ttt-g-td", NARROW, k) for k in (20, 14, 8, 4, 2)]
METRICS = ("accuracy", "macro_f1", "auc")


def figures(run: Run, events: list[str]) -> dict[str, Any]:
    by_event = {}
    for event in events:
        kept = np.load(run.file(event))
        found = measure(kept["labels"], kept["probabilities"], np.ones((1, len(kept["labels"]))))
        by_event[event] = {name: 100 * float(found[name][0]) for name in METRICS}
    return {
        **{
            name: round(float(np.mean([e[name] for e in by_event.values()])), 2) for name in METRICS
        },
        "events": {e: {n: round(v, 2) for n, v in found.items()} for e, found in by_event.items()},
        "size": {"width": run.width, "parameters": int(kept["size"])},
        "seed": SEED,
        "command": COMMAND,
    }


def draw_sweep(sweep: dict[int, Any], trans: dict[str, Any]) -> None:
    figure = Figure((10, 3), layout="constrained")
    for axes, name in zip(figure.subplots(1, len(METRICS)), METRICS, strict=True):
        axes.plot(list(sweep), [found[name] for found in sweep.values()], "o-", label="ttt-g-td")
        axes.axhline(trans[name], color="grey", linestyle="--", label="trans")
        axes.set(xlabel="k", ylabel=name, xticks=list(sweep))
    axes.legend()
    figure.savefig(RESULTS / "paper-k.png", dpi=100)


def draw_tsne(events: list[str]) -> None:
    figure = Figure((12, 2.8), layout="constrained")
    for axes, event in zip(figure.subplots(1, len(events)), events, strict=True):
        kept = np.load(FULL.file(event))
        points = TSNE(random_state=SEED, max_iter=500).fit_transform(kept["vectors"])
        for title, rows in {"non-rumour": ~kept["labels"], "rumour": kept["labels"]}.items():
            axes.scatter(*points[rows].T, s=4, alpha=0.6, label=f"labelled {title}")
        axes.set(title=event, xticks=[], yticks=[])
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=2)
    figure.savefig(RESULTS / "paper-tsne.png", dpi=100)


def main(data: Path, device: str = "cpu") -> None:
    events = sorted({str(tree.event) for tree in labelled(data)})
    runs = dict.fromkeys([FULL, *SAME_WIDTH.values(), *RIVALS.values(), *SWEEP])
    jobs = [(run, event) for run in runs for event in events if not run.file(event).exists()]
    # Each core gets its own process, because these networks' steps are too small to share.
    cores = os.cpu_count() if device == "cpu" else 1
    with ProcessPoolExecutor(cores, get_context("spawn"), torch.set_num_threads, (1,)) as pool:
        for job in [pool.submit(hold_out, data, device, *job) for job in jobs]:
            job.result()

    table = {name: figures(run, events) for name, run in (SAME_WIDTH | RIVALS).items()}
    sweep = {run.k: figures(run, events) for run in reversed(SWEEP)}
    table["ttt-g-td"] = figures(FULL, events) | {"narrow": table["ttt-g-td"], "narrow_by_k": sweep}
    save("paper", table, with_hardware=False)
    draw_sweep(sweep, table["trans"])
    draw_tsne(events)


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
