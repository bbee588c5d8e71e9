"""The message for each kind of decision.

Each has a `key` that names what it is about. A later decision with the same key replaces it.
"""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, ConfigDict, Field, model_validator

from stream.decisions.words import hashtags_of, words_of
from stream.messages import Id, Message, Name, Time

CLEAR_SHARE = 0.75  # By default, `clear_below` is this share of `fire_at`.
MIN_GAP = 0.01  # A default `fire_at` is raised to at least this far above `clear_below`.
MAX_TERMS = 500


def _has_words(term: str) -> str:
    if not words_of(term):
        raise ValueError(f"{term!r} has no letter or digit to match")
    return term.strip()


def _is_hashtag(term: str) -> str:
    tag = "#" + term.strip().lstrip("#")
    if len(hashtags_of(tag)) != 1 or re.search(r"[\s.,'-]", tag):
        raise ValueError(f"{term!r} is not one hashtag")
    return tag


def _is_author_id(author: str) -> str:
    if author.startswith("@") or author.endswith(".bsky.social"):
        raise ValueError(
            f"posts carry no handle such as {author!r}: give the author's id (on Bluesky, the DID)"
        )
    return author.strip()


Term = Annotated[str, Field(max_length=200), AfterValidator(_has_words)]
Hashtag = Annotated[Term, AfterValidator(_is_hashtag)]
Author = Annotated[Id, AfterValidator(_is_author_id)]


class Subscription(Message):
    """Watches each thread whose source has any word, phrase, hashtag or author, and no exclusion.

    It fires at `fire_at` and resolves only below `clear_below`, so that an alert cannot flap.
    """

    model_config = ConfigDict(extra="forbid")  # A misspelt `exclude` must not go unnoticed.

    type: Literal["subscription"] = "subscription"
    name: Name
    words: tuple[Term, ...] = ()
    phrases: tuple[Term, ...] = ()
    hashtags: tuple[Hashtag, ...] = ()
    authors: tuple[Author, ...] = ()
    everything: bool = False
    exclude: tuple[Term, ...] = ()
    fire_at: float | None = Field(None, gt=0, le=1)  # None takes the default threshold.
    clear_below: float | None = Field(None, ge=0, lt=1)
    min_posts: int = Field(1, ge=1, le=100_000)
    any_language: bool = False
    sinks: tuple[Name, ...] | None = Field(None, max_length=100)  # None means every sink.
    max_per_hour: int = Field(30, ge=1, le=3600)
    every_thread: bool = False  # Notify for each thread, and not once for each claim.
    shadow: bool = False

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        terms = len(self.words + self.phrases + self.hashtags + self.authors)
        if not terms and not self.everything:
            raise ValueError("it watches nothing: give a word, phrase, hashtag or author")
        if terms + len(self.exclude) > MAX_TERMS:
            raise ValueError(f"it has more than {MAX_TERMS} terms")
        if self.fire_at and self.clear_below and self.clear_below >= self.fire_at:
            raise ValueError(f"clear_below is not under fire_at ({self.fire_at})")
        return self

    @property
    def key(self) -> str:
        return f"subscription/{self.name}"

    def thresholds(self, default: float) -> tuple[float, float]:
        """The risk at which an alert fires, and the risk below which it resolves."""
        fire_at = self.fire_at or max(default, (self.clear_below or 0) + MIN_GAP)
        return fire_at, CLEAR_SHARE * fire_at if self.clear_below is None else self.clear_below


class Unsubscribe(Message):
    """Removes a subscription."""

    type: Literal["unsubscribe"] = "unsubscribe"
    name: Name

    @property
    def key(self) -> str:
        return f"subscription/{self.name}"


class Verdict(Message):
    """A person's verdict on whether a thread's claim was unverified. A null label withdraws it."""

    type: Literal["verdict"] = "verdict"
    thread_id: Id
    label: Literal["rumour", "non-rumour"] | None
    at: Time | None = None

    @property
    def key(self) -> str:
        return f"verdict/{self.thread_id}"


class Mute(Message):
    """A muted thread's alerts are recorded, and not delivered."""

    type: Literal["mute"] = "mute"
    thread_id: Id
    muted: bool = True

    @property
    def key(self) -> str:
        return f"mute/{self.thread_id}"


class Separation(Message):
    """Takes a thread out of its claim, or lets it be grouped again."""

    type: Literal["separation"] = "separation"
    thread_id: Id
    separate: bool = True

    @property
    def key(self) -> str:
        return f"separation/{self.thread_id}"


class Acknowledgement(Message):
    """Tells colleagues that someone has taken an alert in hand."""

    type: Literal["acknowledgement"] = "acknowledgement"
    alert_id: Id
    acknowledged: bool = True

    @property
    def key(self) -> str:
        return f"acknowledgement/{self.alert_id}"


Decision = Subscription | Unsubscribe | Verdict | Mute | Separation | Acknowledgement
DECISIONS: dict[str, type[Decision]] = {
    kind.model_fields["type"].default: kind
    for kind in (Subscription, Unsubscribe, Verdict, Mute, Separation, Acknowledgement)
}
