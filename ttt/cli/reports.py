"""The tables of ttt evaluate and ttt backtest."""

from typing import Any

from rich import box
from rich.table import Column, Table

from ttt.cli.display import MEANING, out
from ttt.terminal import printable

SUBSETS = {"with_replies": "threads with a reply", "all": "threads, with or without replies"}
RIVALS = {"majority": "majority class", "tfidf": "TF-IDF", "source_only": "source post only"}
OVERALL = {"accuracy": "Accuracy", "macro_f1": "Macro-F1", "auc": "AUC"}
BY_CLASS = {
    f"{side}_{metric}": f"{name}\n{title}"
    for side, name in {"rumour": "Rumour", "non_rumour": "Other"}.items()
    for metric, title in {"precision": "prec.", "recall": "recall", "f1": "F1"}.items()
}
BACKTEST = {
    "alerts": "Alerts",
    "alerts_per_hour": "An hour",
    "notifications": "Notify",
    "claims_reached": "Claims\nreached",
    "precision": "Prec.",
    "recall": "Recall",
    "median_delay_seconds": "Delay\nmedian",
    "p90_delay_seconds": "Delay\np90",
    "replies_to_come": "Replies\nto come",
}


def print_evaluation(report: dict[str, Any], claims: dict[str, Any]) -> None:
    for name, subset in report.items():
        out.print(f"\n{subset['threads']:,} {SUBSETS[name]}", style="bold")
        _print_over_time(subset)
        _print_by_event(subset)
        for event, facts in subset["events"].items():
            if not facts["in_mean"]:
                out.print(f"{printable(event)} has one class only, and is not in the mean.")
        if (gain := subset["auc_from_replies"])["auc"] is not None:
            out.print(f"Replies add {_with_interval(gain, 'auc')} AUC.")
    _print_claims(claims)
    out.print(
        f"\nPercent, with 95% intervals over threads. ECE is calibration error. {MEANING}",
        style="dim",
    )


def print_backtest(report: dict[str, Any]) -> None:
    table = _table("Threshold", *BACKTEST.values())
    for row in report["thresholds"]:
        table.add_row(str(row["threshold"]), *(_number(row[name]) for name in BACKTEST))
    _print(table)
    defaults = ", ".join(f"{name} {value}" for name, value in report["defaults"].items())
    out.print(
        f"{report['threads']:,} threads, pooled. Hours count only if a thread began in them. Delay "
        "in seconds and the percentage of replies to come are taken at each true alert. "
        "The default "
        f"thresholds, each chosen on its weights' own training events: {defaults}. {MEANING}",
        style="dim",
    )


def _print_over_time(subset: dict[str, Any]) -> None:
    scope = "mean" if any(facts["in_mean"] for facts in subset["events"].values()) else "pooled"
    rivals = {RIVALS[name]: figures for name, figures in subset["baselines"].items()}
    model = {f"ttt, {_moment(moment)}": figures for moment, figures in subset["model"].items()}
    _print_rows(scope, rivals, model)


def _print_claims(claims: dict[str, Any]) -> None:
    out.print("\nWith other threads' help. These do not compare with the paper.", style="bold")
    rows = {"probability": claims["probability"], "risk": claims["risk"]}
    if "verdicts" in claims:
        rows[f"risk, {claims['verdicts']:.0%} ruled"] = claims["risk_with_verdicts"]
    scope = "pooled" if claims["risk"]["mean"]["auc"] is None else "mean"
    _print_rows(scope, rows)
    if claims["grouping"]:
        line = "Grouping: B-cubed F1 {f1:.2f}, precision {precision:.2f}, recall {recall:.2f}."
        out.print(line.format(**claims["grouping"]["mean"]))


def _print_rows(scope: str, *sections: dict[str, Any]) -> None:
    table = _table("Mean of events" if scope == "mean" else "Pooled", *OVERALL.values(), "ECE")
    for rows in sections:
        for title, figures in rows.items():
            cells = [_with_interval(figures[scope], metric) for metric in OVERALL]
            table.add_row(title, *cells, _number(figures[scope]["calibration_error"], 3))
        table.add_section()
    _print(table)


def _print_by_event(subset: dict[str, Any]) -> None:
    end = subset["model"]["end"]
    rows = [*end["events"].items(), ("mean of events", end["mean"]), ("pooled", end["pooled"])]
    table = _table("ttt, at the end", "Acc.", "Macro\nF1", "AUC", "ECE", *BY_CLASS.values())
    for title, figures in rows:
        table.add_row(
            printable(title, 17),
            *(_number(figures[metric]) for metric in OVERALL),
            _number(figures["calibration_error"], 3),
            *(_number(figures[metric]) for metric in BY_CLASS),
        )
    _print(table)


def _print(table: Table) -> None:
    """Print a table at its full width, even in a narrow terminal, so that no figure is cut."""
    table.width = out.measure(table, options=out.options.update_width(200)).maximum
    out.print(table, "", crop=False)


def _table(first: str, *numbers: str) -> Table:
    columns = [Column(title, justify="right", no_wrap=True) for title in numbers]
    return Table(Column(first, no_wrap=True), *columns, box=box.SIMPLE, padding=0, show_edge=False)


def _moment(name: str) -> str:
    return {"end": "at the end", "1_posts": "1 post"}.get(name, name.replace("_", " "))


def _with_interval(figures: dict[str, Any], metric: str) -> str:
    if figures[metric] is None:
        return "-"
    low, high = map(_number, figures["intervals"][metric])
    return f" {_number(figures[metric])} ({low} {high})"


def _number(value: float | None, places: int = 1) -> str:
    if value is None:
        return "-"
    return f"{value:,}" if isinstance(value, int) else f"{value:.{places}f}"
