"""Trains three seeds, then evaluates and backtests each. Seed 0 is the shipped model.

python -m benchmarks.quality PATH
"""

import json
import sys
import time
from statistics import mean, stdev
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.results import RESULTS, save
from tests.servers import ttt

SEEDS = (0, 1, 2)
VERDICTS = ("--verdicts", 0.1)
ALERTS = ("alerts", "notifications", "claims_reached", "precision", "recall")
METRICS = ("accuracy", "macro_f1", "auc", "calibration_error")


def run(data: str, seed: int) -> dict[str, Any]:
    with TemporaryDirectory() as model:
        began = time.monotonic()
        ttt("train", data, "--out", model, "--seed", seed)
        seconds = time.monotonic() - began
        plots = ["--plots", RESULTS] if seed == SEEDS[0] else []
        report = json.loads(
            ttt("evaluate", data, "--model", model, "--json", *plots, *VERDICTS).stdout
        )
        some = [] if seed == SEEDS[0] else ["--threshold", 1]
        backtest = json.loads(ttt("backtest", data, "--model", model, "--json", *some).stdout)
    if seed == SEEDS[0]:
        (RESULTS / "evaluation.json").write_text(json.dumps(report) + "\n")
        save("backtest", backtest)

    subset = report["with_replies"]
    rows = {name: found["mean"] for name, found in (subset["baselines"] | subset["model"]).items()}
    rows["end_pooled"] = subset["model"]["end"]["pooled"]
    rows["end_all_threads"] = report["all"]["model"]["end"]["mean"]
    claims = report["claims"]
    rows |= {name: claims[name]["mean"] for name in ("risk", "risk_with_verdicts")}
    return {
        **{name: {metric: row[metric] for metric in METRICS} for name, row in rows.items()},
        "auc_from_replies": subset["auc_from_replies"]["auc"],
        "auc_from_claims": claims["auc_from_claims"]["auc"],
        "grouping": claims["grouping"]["mean"],
        "default_alerts": {n: backtest["thresholds"][0][n] for n in ALERTS},
        "training_seconds": round(seconds),
    }


def over_seeds(runs: list[Any]) -> dict[str, Any]:
    if isinstance(runs[0], dict):
        return {name: over_seeds([run[name] for run in runs]) for name in runs[0]}
    return {"mean": round(mean(runs), 4), "sd": round(stdev(runs), 4), "seeds": runs}


if __name__ == "__main__":
    save("quality", over_seeds([run(sys.argv[1], seed) for seed in SEEDS]))
