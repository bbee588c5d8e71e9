"""Reads Jetstream's frames, in either of its wire formats."""

from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from stream.messages import Delete, DeleteAuthor, InvalidMessage, validate
from stream.sources.bluesky import POSTS, Skeet, read_record

EPOCH = datetime.fromtimestamp(0, UTC)
MICROSECOND = timedelta(microseconds=1)

Change = Skeet | Delete | DeleteAuthor


class Position(NamedTuple):
    time_us: int
    seq: int | None = None  # only version 2 has one, and it belongs to one server


class Event(NamedTuple):
    position: Position
    change: Change | None  # None for whatever does not concern posts


class ServerNotice(InvalidMessage):
    """The server speaks of the stream itself."""


def is_frame(fields: dict[str, Any]) -> bool:
    return "time_us" in fields or fields.get("$type") in ("message", "error")


def read_frame(frame: dict[str, Any]) -> Event:
    try:
        if "time_us" in frame:
            body, commit, kind = frame, frame.get("commit"), frame["kind"]
            position = Position(int(frame["time_us"]))
        else:
            body = commit = frame.get("payload", frame)
            kind = body["$type"].rpartition("#")[2]
            if kind in ("info", "error"):
                raise ServerNotice(
                    f"{body.get('name') or body.get('error')}: {body.get('message')}"
                )
            since = datetime.fromisoformat(body["time"]) - EPOCH
            position = Position(since // MICROSECOND, int(body["seq"]))
        at = EPOCH + position.time_us * MICROSECOND
        if kind == "account":
            return Event(position, _account_change(body["did"], body["account"], at))
        if kind == "commit" and commit and commit["collection"] == POSTS:
            return Event(position, _post_change(body["did"], commit, at))
        return Event(position, None)
    except InvalidMessage:
        raise
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
        raise InvalidMessage(f"not a Jetstream event ({type(error).__name__}: {error})") from None


def _account_change(did: str, account: dict[str, Any], at: datetime) -> Change | None:
    if account.get("active") or account.get("status") != "deleted":  # others may be undone
        return None
    fields = {"type": "delete_author", "author_id": did, "at": at}
    return validate(fields, {"delete_author": DeleteAuthor})


def _post_change(did: str, commit: dict[str, Any], at: datetime) -> Change | None:
    uri = f"at://{did}/{POSTS}/{commit['rkey']}"
    if commit["operation"] == "create":  # Bluesky's own app does not show updates either
        return read_record(uri, commit["record"], at)
    if commit["operation"] == "delete":
        return validate(
            {"type": "delete", "id": uri, "at": at, "if_known": True}, {"delete": Delete}
        )
    return None
