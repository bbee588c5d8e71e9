"""Builds what the commands run, from their settings."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from replay.download import PHEME, download
from replay.readers import read
from replay.recording import Recording
from stream.alerter import Alerter
from stream.detector import Detector
from stream.settings import Settings
from ttt_cli import display
from ttt_core.errors import TttError

if TYPE_CHECKING:
    from ttt_core.model import Model

SKIPS_SHOWN = 5


def open_recording(
    data: str, events: Sequence[str] | None, settings: Settings, quiet: bool = False
) -> Recording:
    path = Path(data)
    if data == "pheme" and not path.exists():
        with display.progress("Downloading PHEME", quiet) as advance:
            path = download(settings.pheme_url, PHEME, advance)
    with display.progress("Reading", quiet):
        recording = read(path)
    for reason in recording.skipped[:SKIPS_SHOWN]:
        display.note(f"Skipped {reason}")
    if len(recording.skipped) > SKIPS_SHOWN:
        display.note(f"Skipped {len(recording.skipped):,} records in all.")
    if events:
        return recording.of_events(events)
    if orphans := recording.count_replies_without_source():
        display.note(
            f"{orphans:,} replies get no score, because their thread has no source: "
            "a post whose id equals its thread_id."
        )
    return recording


def require_labels(recording: Recording) -> None:
    if not recording.is_rumour.keys() & recording.sources.keys():
        raise TttError(
            'No thread has a label. Use PHEME, or give source posts a "label": '
            '"rumour" or "non-rumour".'
        )


def open_model(settings: Settings, quiet: bool = False) -> "Model":
    with display.progress("Loading the model (the first run downloads its encoders)", quiet):
        from ttt_core.files import load_model

        return load_model(settings.model, settings.device)


def build_stages(settings: Settings, quiet: bool = False) -> tuple[Detector, Alerter]:
    subscription, model = settings.subscription(), open_model(settings, quiet)
    return Detector(model, settings.max_wait), Alerter(subscription, model.default_threshold)
