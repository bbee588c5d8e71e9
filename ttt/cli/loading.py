"""Loads posts and the model for a command, and shows the progress."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from replay.recording import Recording
from stream.decisions.in_force import Decisions
from stream.settings import Settings
from ttt.cli import display
from ttt.cli.process import loading_for_a_long_run
from ttt.reading import open_recording
from ttt_core.errors import TttError

if TYPE_CHECKING:
    from stream.alerter.alerter import Alerter
    from stream.detector.detector import Detector


def load_recording(
    data: Sequence[str], events: Sequence[str] | None, settings: Settings, quiet: bool = False
) -> Recording:
    title = "Fetching and reading PHEME" if list(data) == ["pheme"] else "Reading"
    notes: list[str] = []
    try:
        with display.progress(title, quiet) as advance:
            return open_recording(
                data, settings, events or None, on_note=notes.append, on_download=advance
            )
    finally:
        for note in notes:  # They wait until the progress bar has gone.
            display.note(note)


def require_labels(recording: Recording) -> None:
    if not recording.is_rumour.keys() & recording.sources.keys():
        raise TttError(
            'No thread has a label. Use PHEME, or give source posts a "label": '
            '"rumour" or "non-rumour".'
        )


def load_stages(
    settings: Settings,
    decisions: Decisions | None = None,
    deliver: bool = False,
    quiet: bool = False,
) -> tuple["Detector", "Alerter"]:
    title = "Loading the model (the first run fetches and converts its encoders)"
    with display.progress(title, quiet), loading_for_a_long_run():
        from ttt.stages import build_stages

        return build_stages(settings, decisions, deliver)
