"""Every message that ttt reads or writes. docs/messages.md is their reference."""

import json
from datetime import UTC, datetime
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
LIVE = ""  # the name of the wall clock; each replay has a clock of its own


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
Reason = Literal["fell", "deleted", "expired", "unsubscribed"]


class InvalidMessage(ValueError):
    """A message that cannot be used. Its text gives the reason."""


class Ambiguous(InvalidMessage):
    """Skipping it would not do: the rest of its file is in doubt too."""


class Message(BaseModel):
    model_config = ConfigDict(frozen=True)

    type: str
    format_version: Literal[1] = 1

    def encode(self) -> bytes:
        return self.model_dump_json().encode()


class Timed(Message):
    replay: OptionalId = None
    kafka_time: float | None = Field(None, exclude=True)  # when it arrived, set by the worker

    @property
    def clock(self) -> str:
        return self.replay or LIVE


class Post(Timed):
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
    type: Literal["delete"] = "delete"
    id: Id
    thread_id: OptionalId = None
    at: Time | None = None
    if_known: bool = False  # leave no tombstone for a post that never came: a firehose has many


class DeleteAuthor(Timed):
    """Erases every post that an author made up to `at`."""

    type: Literal["delete_author"] = "delete_author"
    author_id: Id
    at: Time | None = None


class Tick(Timed):
    """A clock has reached `at`."""

    type: Literal["tick"] = "tick"
    at: Time


class Flush(Timed):
    """A clock has run out: whatever waits on it is due."""

    type: Literal["flush"] = "flush"


class Source(BaseModel):
    text: str
    url: str | None = None
    author_id: str | None = None
    event: str | None = None
    language: str | None = None
    language_known: bool = True  # False if the model was not trained on it

    @property
    def link(self) -> str | None:
        """The post's address, if it is safe to offer as one."""
        if self.url and self.url.lower().startswith(("https://", "http://")):
            return quote(self.url, safe="%/:=&?#+,;@~!$")
        return None


class Point(BaseModel):
    at: Time
    posts: int
    probability: float
    risk: float


class Reply(BaseModel):
    id: str
    text: str
    shift: float  # how far the probability moved when the model read it


class Score(Message):
    """How likely it is that a thread spreads an unverified claim. Not whether that is false."""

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
    source: Source | None = None  # on the first score of each revision
    weightiest: tuple[str, ...] = ()  # the replies that moved the probability most
    claim_id: str | None = None  # the Alerter adds these two
    risk: float | None = None  # the probability, adjusted by like threads and by verdicts


class Ended(Message):
    """A thread will get no more scores."""

    type: Literal["ended"] = "ended"
    id: str
    thread_id: str
    revision: int
    reason: Literal["deleted", "expired"]
    at: Time


class Alert(Message):
    type: Literal["alert"] = "alert"
    id: str
    alert_id: str
    thread_id: str
    subscription: str
    state: Literal["firing", "resolved"]
    reason: Reason | None = None
    claim_id: str
    claim_threads: int
    notifies: bool  # False if it joins a claim that its subscription has already been told of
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
Finding = Score | Ended

CONTENT: dict[str, type[Content]] = {"post": Post, "delete": Delete, "delete_author": DeleteAuthor}
INPUTS: dict[str, type[Input]] = {**CONTENT, "tick": Tick, "flush": Flush}
FINDINGS: dict[str, type[Finding]] = {"score": Score, "ended": Ended}
RESULTS: dict[str, type[Finding | Alert]] = {**FINDINGS, "alert": Alert}


def decode_object(raw: bytes | str) -> dict[str, Any]:
    try:
        fields = json.loads(raw)
    except (ValueError, RecursionError) as error:
        raise InvalidMessage(f"not JSON: {error}") from None
    if not isinstance(fields, dict):
        raise InvalidMessage("not a JSON object")
    return fields


def validate(fields: dict[str, Any], kinds: dict[str, type[M]]) -> M:
    """The message that `fields` spell, if it is of one of `kinds`. Posts need no `type`."""
    kind = str(fields.get("type", "post"))
    if kind not in kinds:
        raise InvalidMessage(f"type: {kind[:40]!r} is not one of {', '.join(kinds)}")
    try:
        return kinds[kind].model_validate(fields)
    except ValidationError as error:
        raise InvalidMessage(explain(error)) from None


def decode(raw: bytes | str, kinds: dict[str, type[M]]) -> M:
    return validate(decode_object(raw), kinds)
