"""The messages about posts, scores and alerts. docs/messages.md is their reference.

The messages that carry people's decisions are in decisions/messages.py.
"""

import json
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from functools import cache
from typing import Annotated, Any, Literal, TypeVar
from urllib.parse import quote

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
)

from ttt_core.errors import explain

MAX_ID_LENGTH = 512
MAX_TEXT_LENGTH = 64_000
WALL_CLOCK = ""  # The name of the clock of live posts. Each replay has a clock of its own.


def _exact_id(value: object) -> object:
    if isinstance(value, float):
        raise ValueError(f"{value} may have been rounded; write ids as strings")
    return str(value) if type(value) is int else value


def _none_if_blank(value: object) -> object:
    return None if value == "" else value


def _mend_emoji(value: object) -> object:
    # Services cut long posts in UTF-16 units, which can leave half an emoji behind.
    if isinstance(value, str):
        return value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return value


def _in_utc(time: datetime) -> datetime:
    if not 1970 <= time.year < 2200:
        raise ValueError(f"the year {time.year} is not between 1970 and 2199")
    return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)


Id = Annotated[str, Field(min_length=1, max_length=MAX_ID_LENGTH), BeforeValidator(_exact_id)]
OptionalId = Annotated[Id | None, BeforeValidator(_none_if_blank)]
Text = Annotated[str, Field(max_length=MAX_TEXT_LENGTH), BeforeValidator(_mend_emoji)]
Url = Annotated[str, Field(max_length=4096)]
Time = Annotated[datetime, AfterValidator(_in_utc)]
Name = Annotated[str, Field(pattern=r"^\w[\w .-]{0,63}$")]  # Of a subscription or a sink.
Reason = Literal["fell", "deleted", "expired", "unsubscribed"]


class InvalidMessage(ValueError):
    """A message that cannot be used. Its text gives the reason."""


class Ambiguous(InvalidMessage):
    """A fault that puts the rest of its file in doubt too, so that the file must be refused."""


class Message(BaseModel):
    """The base of everything that travels on Kafka as one JSON object."""

    model_config = ConfigDict(frozen=True)

    type: str
    format_version: Literal[1] = 1

    def encode(self) -> bytes:
        return self.model_dump_json().encode()


class Row(BaseModel, Mapping[str, Any]):
    """A message that users of the Python API get, and that can also be read as a mapping.

    That is what lets `pandas.DataFrame(scores)` make a column of each field. Read this way, a
    nested object is a plain dict, which pandas can flatten and save.
    """

    def __getitem__(self, name: str) -> Any:
        value = vars(self)[name]
        if isinstance(value, BaseModel | tuple):
            return self.model_dump(include={name})[name]
        return value

    def __iter__(self) -> Iterator[str]:  # type: ignore[override]
        return iter(_public_fields(type(self)))

    def __len__(self) -> int:
        return len(_public_fields(type(self)))


@cache
def _public_fields(kind: type[BaseModel]) -> list[str]:
    return [name for name, field in kind.model_fields.items() if not field.exclude]


class Timed(Message):
    """An input of the Detector. Its time is measured by a replay's clock, or by the wall clock."""

    replay: OptionalId = None  # The name of the replay's clock.
    kafka_time: float | None = Field(None, exclude=True)  # When it reached Kafka. A worker sets it.

    @property
    def clock(self) -> str:
        return self.replay or WALL_CLOCK


class Post(Timed, Row):
    """A source post, which begins a thread, or a reply."""

    type: Literal["post"] = "post"
    id: Id
    thread_id: Id
    parent_id: OptionalId = None
    created_at: Time
    text: Text
    author_id: OptionalId = None
    url: Url | None = None
    event: OptionalId = None
    language: OptionalId = None

    @property
    def is_source(self) -> bool:
        return self.id == self.thread_id

    @property
    def at(self) -> datetime:
        return self.created_at


class Delete(Timed):
    """Erases one post."""

    type: Literal["delete"] = "delete"
    id: Id
    thread_id: OptionalId = None
    at: Time | None = None
    # If the post has not come, do not remember the delete. A firehose has many such deletes.
    if_known: bool = False


class DeleteAuthor(Timed):
    """Erases every post that an author made up to `at`."""

    type: Literal["delete_author"] = "delete_author"
    author_id: Id
    at: Time | None = None


class Tick(Timed):
    """Says that a clock has reached `at`, so that the deadlines up to then are due."""

    type: Literal["tick"] = "tick"
    at: Time


class Flush(Timed):
    """Says that a clock has stopped for good, so that all of its deadlines are due."""

    type: Literal["flush"] = "flush"


class Source(BaseModel):
    """A thread's source post, as scores and alerts show it."""

    text: str
    url: str | None = None
    author_id: str | None = None
    event: str | None = None
    language: str | None = None
    language_known: bool = True  # False if the model was not trained on this language.

    @property
    def link(self) -> str | None:
        """The post's address, if it is safe to offer as one."""
        if self.url and self.url.lower().startswith(("https://", "http://")):
            return quote(self.url, safe="%/:=&?#+,;@~!$")
        return None


class Point(BaseModel):
    """One score in the history that an alert shows."""

    at: Time
    posts: int
    probability: float
    risk: float


class Reply(BaseModel):
    """A reply that an alert shows as evidence."""

    id: str
    text: str
    shift: float  # How far the probability moved when the model read this reply.


class Score(Message, Row):
    """How likely it is that a thread spreads an unverified claim, which may yet prove true."""

    type: Literal["score"] = "score"
    id: str
    thread_id: str
    revision: int
    posts: int
    window: int
    provisional: bool
    probability: float
    at: Time
    model: str
    source: Source | None = None  # Only the first score of each revision has it.
    weightiest: tuple[str, ...] = ()  # The ids of the replies that moved the probability most.
    # The Alerter adds these. The risk is the probability, adjusted by similar threads and verdicts.
    claim_id: str | None = None
    risk: float | None = None


class Ended(Message):
    """Tells the Alerter that a thread will get no more scores."""

    type: Literal["ended"] = "ended"
    id: str
    thread_id: str
    revision: int
    reason: Literal["deleted", "expired"]
    at: Time


class Alert(Message, Row):
    """Says that a thread's risk has reached a subscription's threshold, or no longer does."""

    type: Literal["alert"] = "alert"
    id: str
    alert_id: str
    thread_id: str
    subscription: str
    state: Literal["firing", "resolved"]
    reason: Reason | None = None
    claim_id: str
    claim_threads: int
    notifies: bool  # False if the thread is muted, or its claim has already notified.
    risk: float
    probability: float
    posts: int
    at: Time
    model: str
    source: Source | None = None
    history: tuple[Point, ...] = ()
    replies: tuple[Reply, ...] = ()
    shadow: bool = False
    muted: bool = False
    acknowledged: bool = False


class DeadLetter(Message):
    """Describes a record that a worker could not use, and says where Kafka holds it."""

    type: Literal["dead_letter"] = "dead_letter"
    id: str
    topic: str
    partition: int
    offset: int
    reason: str
    excerpt: str


M = TypeVar("M", bound=Message)
Content = Post | Delete | DeleteAuthor
Input = Content | Tick | Flush
ThreadUpdate = Score | Ended  # What the Detector sends to the Alerter.

CONTENT: dict[str, type[Content]] = {"post": Post, "delete": Delete, "delete_author": DeleteAuthor}
INPUTS: dict[str, type[Input]] = {**CONTENT, "tick": Tick, "flush": Flush}
THREAD_UPDATES: dict[str, type[ThreadUpdate]] = {"score": Score, "ended": Ended}
RESULTS: dict[str, type[ThreadUpdate | Alert]] = {**THREAD_UPDATES, "alert": Alert}


def decode_object(raw: bytes | str) -> dict[str, Any]:
    try:
        fields = json.loads(raw)
    except (ValueError, RecursionError) as error:
        raise InvalidMessage(f"not JSON: {error}") from None
    if not isinstance(fields, dict):
        raise InvalidMessage("not a JSON object")
    return fields


def validate(fields: dict[str, Any], kinds: dict[str, type[M]]) -> M:
    """Make a message of one of `kinds` from its fields. Without a `type`, it is a post."""
    kind = str(fields.get("type", "post"))
    if kind not in kinds:
        raise InvalidMessage(f"type: {kind[:40]!r} is not one of {', '.join(kinds)}")
    try:
        return kinds[kind].model_validate(fields)
    except ValidationError as error:
        raise InvalidMessage(explain(error)) from None


def decode(raw: bytes | str, kinds: dict[str, type[M]]) -> M:
    return validate(decode_object(raw), kinds)
