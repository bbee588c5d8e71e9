"""Builds what the commands run, from their settings."""

import atexit
import gc
import logging
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Any

from replay.download import PHEME, download
from replay.readers import read
from replay.recording import Recording
from stream.alerter import Alerter
from stream.desk.desk import Desk
from stream.detector import Detector
from stream.settings import Settings
from ttt_cli import display
from ttt_core.errors import TttError

if TYPE_CHECKING:
    from ttt_core.model import Model


def open_recording(
    data: Sequence[str], events: Sequence[str] | None, settings: Settings, quiet: bool = False
) -> Recording:
    paths = [Path(name) for name in data]
    if data == ["pheme"] and not paths[0].exists():
        with display.progress("Downloading PHEME", quiet) as advance:
            paths = [download(settings.pheme_url, PHEME, advance)]
    with display.progress("Reading", quiet):
        recording = read(*paths, date_order=settings.date_order)
    skipped = recording.skipped
    for reason in skipped.first:
        display.note(f"Skipped {reason}")
    if skipped.count > len(skipped.first):
        display.note(f"Skipped {skipped.count:,} records in all.")
    for what, count in skipped.by_design.items():
        display.note(f"Left out {what}: {count:,}.")
    if events:
        return recording.keep_events(events)
    if orphans := recording.count_replies_without_source():
        display.note(
            f"{orphans:,} replies get no score, because their thread's source is not here: "
            "a post whose id equals their thread_id."
        )
    return recording


def require_labels(recording: Recording) -> None:
    if not recording.is_rumour.keys() & recording.sources.keys():
        raise TttError(
            'No thread has a label. Use PHEME, or give source posts a "label": '
            '"rumour" or "non-rumour".'
        )


def open_model(settings: Settings, quiet: bool = False) -> "Model[Any]":
    with display.progress(
        "Loading the model (the first run fetches and converts its encoders)", quiet
    ):
        gc.disable()
        from ttt_core.files import load_model

        model = load_model(settings.model, settings.device, settings.exact)
    # Or each full collection would walk the million objects that torch and transformers leave.
    gc.freeze()
    atexit.register(gc.unfreeze)  # or native libraries report leaks
    gc.enable()
    gc.set_threshold(200_000)
    # Each call to torch or ONNX Runtime gives up the GIL, and by default waits 5 ms to get it back.
    sys.setswitchinterval(0.0005)
    return model


def build_stages(
    settings: Settings, desk: Desk | None = None, deliver: bool = False, quiet: bool = False
) -> tuple[Detector, Alerter]:
    desk, model = desk or Desk(settings.built_in()), open_model(settings, quiet)

    def threshold(weights: str) -> float:
        return settings.fire_at or model.default_threshold(weights)

    return (
        Detector(model, settings.max_wait, settings.expire_after, desk),
        Alerter(threshold, desk, list(settings.sinks) if deliver else []),
    )


def start_logging() -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("stream").setLevel(logging.INFO)


def stop_on_signal() -> Event:
    stop = Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    return stop
