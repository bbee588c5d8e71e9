"""Makes subscriptions from what a user typed or configured, and explains what is wrong."""

from collections.abc import Sequence
from typing import Any

from pydantic import ValidationError

from stream.decisions.messages import Subscription
from stream.settings import Settings
from ttt_core.errors import TttError, explain

EVERYTHING = Subscription(name="all", everything=True)


def make_subscription(**fields: Any) -> Subscription:
    """A field that is None takes its default."""
    try:
        return Subscription(**{name: value for name, value in fields.items() if value is not None})
    except ValidationError as error:
        raise TttError(f"The subscription is wrong: {explain(error)}. Correct it.") from None


def built_in_subscription(settings: Settings, words: Sequence[str] = ()) -> Subscription:
    """What is watched until someone subscribes: these words, or else everything."""
    watched = (
        {"name": "watch", "words": words} if words else EVERYTHING.model_dump(exclude_unset=True)
    )
    return make_subscription(**watched, fire_at=settings.fire_at, clear_below=settings.clear_below)


def check_sinks(subscription: Subscription, settings: Settings) -> None:
    """Refuse a subscription that names a sink which the operator has not set up."""
    if unknown := sorted(set(subscription.sinks or ()) - settings.sinks.keys()):
        known = ", ".join(settings.sinks) or "none"
        raise TttError(f"There is no sink {unknown[0]!r}. The settings name: {known}.")
