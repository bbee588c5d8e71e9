"""Evaluates and backtests three seeds, as the commands do. Seed 0 is the shipped model.

python -m benchmarks.quality PATH
"""

import json
import sys
from pathlib import Path
from statistics import mean, stdev
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.results import RESULTS, save
from replay.evaluation.backtest import THRESHOLDS, backtest_thresholds
from replay.evaluation.claims import evaluate_claims
from replay.evaluation.histories import replay
from replay.evaluation.plots import save_plots
from replay.evaluation.report import evaluate
from replay.readers import read
from stream.settings import Settings
from tests.servers import ttt
from ttt.cli.loading import load_stages

SEEDS = (0, 1, 2)
VERDICTS = 0.1
METRICS = ("accuracy", "macro_f1", "auc", "calibration_error")
ALERTS = ("alerts", "notifications", "claims_reached", "precision", "recall")


def run(data: Path, seed: int) -> dict[str, Any]:
    with TemporaryDirectory() as folder:
        if seed:
            ttt("train", data, "--out", folder, "--seed", seed)
        detector, alerter = load_stages(Settings(model=Path(folder) if seed else None), quiet=True)
    replayed, resamples = replay(read(data), detector, lambda *_: None), 1 if seed else 1000
    report = evaluate(replayed.histories, resamples)
    claims = evaluate_claims(replayed, alerter.default_threshold, VERDICTS, resamples)
    backtest = backtest_thresholds(replayed, () if seed else THRESHOLDS, alerter.default_threshold)
    if not seed:
        (RESULTS / "evaluation.json").write_text(json.dumps(report | {"claims": claims}) + "\n")
        save("backtest", backtest)
        save_plots(report, RESULTS)

    subset = report["with_replies"]
    rows = {name: found["mean"] for name, found in (subset["baselines"] | subset["model"]).items()}
    rows["end_pooled"] = subset["model"]["end"]["pooled"]
    rows["end_all_threads"] = report["all"]["model"]["end"]["mean"]
    rows |= {name: claims[name]["mean"] for name in ("risk", "risk_with_verdicts")}
    return {
        **{name: {metric: row[metric] for metric in METRICS} for name, row in rows.items()},
        "auc_from_replies": subset["auc_from_replies"]["auc"],
        "auc_from_claims": claims["auc_from_claims"]["auc"],
        "grouping": claims["grouping"]["mean"],
        "default_alerts": {name: backtest["thresholds"][0][name] for name in ALERTS},
    }


def over_seeds(runs: list[Any]) -> dict[str, Any]:
    if isinstance(runs[0], dict):
        return {name: over_seeds([run[name] for run in runs]) for name in runs[0]}
    return {"mean": round(mean(runs), 4), "sd": round(stdev(runs), 4), "seeds": runs}


if __name__ == "__main__":
    save("quality", over_seeds([run(Path(sys.argv[1]), seed) for seed in SEEDS]))
