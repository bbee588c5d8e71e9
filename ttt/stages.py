"""Loads the model and builds the two stages, as the settings describe them."""

from functools import lru_cache
from pathlib import Path
from typing import Any

from stream.alerter.alerter import Alerter
from stream.decisions.in_force import Decisions
from stream.decisions.subscriptions import built_in_subscription
from stream.detector.detector import Detector
from stream.settings import Settings
from ttt_core.files import load_model, model_folder, read_card
from ttt_core.model import Model


def build_stages(
    settings: Settings, decisions: Decisions | None = None, deliver: bool = False
) -> tuple[Detector, Alerter]:
    """Only with `deliver` does the Alerter queue its alerts for the sinks in the settings."""
    decisions = decisions or Decisions(built_in_subscription(settings))
    folder = model_folder(settings.model)
    model = _load_once(folder, read_card(folder).model_dump_json(), settings.device, settings.exact)

    def default_threshold(weights: str) -> float:
        return settings.fire_at or model.default_threshold(weights)

    return (
        Detector(model, settings.max_wait, settings.expire_after, decisions),
        Alerter(default_threshold, decisions, list(settings.sinks) if deliver else []),
    )


@lru_cache(maxsize=2)
def _load_once(folder: Path, card: str, device: str, exact: bool) -> Model[Any]:
    """The card has the weights' digests, so a model that is trained anew is loaded anew."""
    return load_model(folder, device, exact)
