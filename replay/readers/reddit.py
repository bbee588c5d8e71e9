"""Reads Reddit's dumps. A submission and a comment can share an id, so ids keep t3_ and t1_."""

import html
from collections.abc import Iterator
from typing import Any

from replay.readers.dates import Dates
from replay.readers.ours import Entry, LeftOut, entry_of
from stream.messages import InvalidMessage

GONE = {"[deleted]", "[removed]", "[deleted by user]"}


def recognises(row: dict[str, Any]) -> bool:
    return "created_utc" in row


def entries(row: dict[str, Any], dates: Dates) -> Iterator[Entry | LeftOut]:
    try:
        if "link_id" in row:
            parts = [row["body"]]
            fields = {"id": _full("t1", row["id"]), "thread_id": _full("t3", row["link_id"])}
            fields["parent_id"] = row.get("parent_id") or ""
        else:
            parts = [row["title"], row.get("selftext") or ""]
            fields = {"id": _full("t3", row["id"])}
            fields["url"] = f"https://www.reddit.com/comments/{fields['id'][3:]}"
        if parts[0] in GONE or (row.get("_meta") or {}).get("was_deleted_later"):
            yield LeftOut("deleted posts")
            return
        fields["text"] = html.unescape("\n".join(p for p in parts if p and p not in GONE))
        author = None if row.get("author") in GONE else row.get("author")
    except (KeyError, TypeError, AttributeError) as error:
        raise InvalidMessage(f"not a Reddit post ({type(error).__name__}: {error})") from None
    yield entry_of({**fields, "created_at": row["created_utc"], "author_id": author}, dates)


def _full(kind: str, name: object) -> str:
    return f"{kind}_{str(name).removeprefix(f'{kind}_')}"
