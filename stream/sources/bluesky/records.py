"""Turns Bluesky's records into posts. A post's id is its AT URI."""

import re
from datetime import datetime
from typing import Any

from stream.messages import MAX_TEXT_LENGTH, InvalidMessage, Post, validate
from stream.sources.incoming import IncomingPost

POSTS = "app.bsky.feed.post"
_URI = re.compile(rf"at://(did:[\w.:%-]+)/{re.escape(POSTS)}/([\w.:~-]+)")


def read_record(uri: str, record: Any, witnessed: datetime) -> IncomingPost:
    """The post is dated when a server witnessed it, because a client can write any `createdAt`."""
    try:
        reply, embed = record.get("reply"), record.get("embed") or {}
        root, parent = (reply["root"]["uri"], reply["parent"]["uri"]) if reply else (uri, None)
        place = _URI.fullmatch(uri)
        if not place or not _URI.fullmatch(root):
            raise InvalidMessage("it, or its root, is not a post's URI")
        text = "\n".join(dict.fromkeys(filter(None, [record["text"], *_embedded_texts(embed)])))
        fields = {
            "id": uri,
            "thread_id": root,
            "parent_id": parent,
            "created_at": witnessed,
            "text": text[:MAX_TEXT_LENGTH],
            "author_id": place[1],
            "url": None if reply else f"https://bsky.app/profile/{place[1]}/post/{place[2]}",
        }
        languages = tuple(map(str, record.get("langs") or ()))[:3]
        return IncomingPost(
            validate(fields, {"post": Post}), languages, None if reply else _quoted(embed)
        )
    except (KeyError, TypeError, AttributeError) as error:
        raise InvalidMessage(f"not a Bluesky post ({type(error).__name__}: {error})") from None


def read_view(view: Any) -> IncomingPost:
    """Read a post in the form that the AppView gives."""
    try:
        return read_record(view["uri"], view["record"], view["indexedAt"])
    except (KeyError, TypeError) as error:
        raise InvalidMessage(f"not a post view ({type(error).__name__}: {error})") from None


def _embedded_texts(embed: dict[str, Any]) -> list[str]:
    """The claim may be in a link card, or in a picture's description."""
    media = embed.get("media") or embed
    card = media.get("external") or {}
    pictures = [media, *(media.get("images") or media.get("items") or ())]
    return [
        card.get("title", ""),
        card.get("description", ""),
        *(p.get("alt", "") for p in pictures),
    ]


def _quoted(embed: dict[str, Any]) -> str | None:
    record = embed.get("record") or {}
    uri = record.get("record", record).get("uri", "")
    return uri if _URI.fullmatch(uri) else None  # A list or a feed can be quoted too.
