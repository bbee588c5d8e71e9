"""Reads Jetstream's frames, in either of its wire formats."""

from datetime import UTC, datetime, timedelta
from typing import Any

from stream.messages import Delete, DeleteAuthor, InvalidMessage, validate
from stream.sources.bluesky.records import POSTS, read_record
from stream.sources.source import Change, Event
from stream.stores.records import Position

EPOCH = datetime.fromtimestamp(0, UTC)
MICROSECOND = timedelta(microseconds=1)


class ServerNotice(InvalidMessage):
    """A frame in which the server reports on the stream itself, such as an outdated cursor."""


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
    # Only a deleted account is erased, because any other status can be undone.
    if account.get("active") or account.get("status") != "deleted":
        return None
    fields = {"type": "delete_author", "author_id": did, "at": at}
    return validate(fields, {"delete_author": DeleteAuthor})


def _post_change(did: str, commit: dict[str, Any], at: datetime) -> Change | None:
    uri = f"at://{did}/{POSTS}/{commit['rkey']}"
    if commit["operation"] == "create":  # We ignore updates, as Bluesky's own app does.
        return read_record(uri, commit["record"], at)
    if commit["operation"] == "delete":
        return validate(
            {"type": "delete", "id": uri, "at": at, "if_known": True}, {"delete": Delete}
        )
    return None
