"""ttt evaluate and ttt backtest."""

import json as json_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import BadParameter, Option

from ttt.cli import options
from ttt_core.errors import TttError

if TYPE_CHECKING:
    from replay.evaluation.histories import Replayed
    from stream.settings import Settings
    from ttt_core.model import Model

Verdicts = Annotated[
    float,
    Option(
        metavar="SHARE",
        min=0,
        max=1,
        help="Simulate a desk that gives verdicts on this share of threads, 15 minutes late.",
    ),
]
Json = Annotated[bool, Option("--json", help="Print every figure, as one JSON object.")]


def evaluate(
    data: options.Data,
    events: options.Events = None,
    verdicts: Verdicts = 0.0,
    json: Json = False,
    plots: Annotated[
        Path | None, Option(metavar="FOLDER", help="Draw quality over time, and reliability.")
    ] = None,
    resamples: Annotated[int, Option(min=1, max=10_000, help="For the intervals.")] = 1000,
    model: options.Model = None,
    device: options.Device = None,
    max_wait: options.MaxWait = None,
    date_order: options.DateOrder = None,
    config: options.Config = None,
) -> None:
    """Measure quality on labelled threads, each scored by weights that never saw its event."""
    from stream.settings import load_settings
    from ttt.cli import display, reports

    settings = load_settings(
        config, model=model, device=device, max_wait=max_wait, date_order=date_order
    )
    try:
        if plots:
            plots.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise TttError(f"Cannot make {plots}: {error.strerror}. Choose another folder.") from None
    loaded, replayed = _replay(data, events, settings, json)

    from replay.evaluation import claims, report

    with display.progress("Fitting baselines and resampling", json):
        figures = report.evaluate(replayed.histories, resamples)
        grouped = claims.evaluate_claims(replayed, loaded.default_threshold, verdicts, resamples)
    if json:
        print(json_module.dumps({"model": loaded.version, **figures, "claims": grouped}))
    else:
        reports.print_evaluation(figures, grouped)
    if plots:
        from replay.evaluation.plots import save_plots

        display.note(f"Drew {' and '.join(map(str, save_plots(figures, plots)))}")


def backtest(
    data: options.Data,
    events: options.Events = None,
    thresholds: Annotated[
        list[float] | None,
        Option("--threshold", help="One to try. May be repeated. Default: 0.3 to 0.9."),
    ] = None,
    verdicts: Verdicts = 0.0,
    json: Json = False,
    model: options.Model = None,
    device: options.Device = None,
    max_wait: options.MaxWait = None,
    date_order: options.DateOrder = None,
    config: options.Config = None,
) -> None:
    """Show how many alerts each threshold would raise, how many are right, and how early."""
    from replay.evaluation.backtest import THRESHOLDS, backtest_thresholds
    from stream.settings import load_settings
    from ttt.cli import reports

    if not all(0 < threshold <= 1 for threshold in thresholds or ()):
        raise BadParameter("a threshold must be above 0 and at most 1")
    settings = load_settings(
        config, model=model, device=device, max_wait=max_wait, date_order=date_order
    )
    loaded, replayed = _replay(data, events, settings, json)
    figures = backtest_thresholds(
        replayed, thresholds or THRESHOLDS, loaded.default_threshold, verdicts
    )
    if json:
        print(json_module.dumps({"model": loaded.version, **figures}))
    else:
        reports.print_backtest(figures)


def _replay(
    data: list[str], events: list[str] | None, settings: "Settings", quiet: bool
) -> tuple["Model[Any]", "Replayed"]:
    from ttt.cli import display, loading

    recording = loading.load_recording(data, events, settings, quiet)
    loading.require_labels(recording)
    detector, _ = loading.load_stages(settings, quiet=quiet)
    model = detector.model

    from replay.evaluation.histories import replay, unseen

    labelled = len(recording.is_rumour)
    fresh = unseen(recording, lambda post: model.has_seen(post.id, post.text, post.event))
    if left_out := labelled - len(fresh.is_rumour):
        display.note(f"Left out {left_out:,} threads that the model was trained on.")
    with display.progress("Replaying", quiet) as advance:
        return model, replay(fresh, detector, advance)
