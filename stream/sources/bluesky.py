"""Turns Bluesky's records into posts. A post's id is its AT URI."""

import re
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import py3langid

from stream.messages import MAX_TEXT_LENGTH, InvalidMessage, Post, validate
from ttt_core.config import primary_language

POSTS = "app.bsky.feed.post"
_URI = re.compile(rf"at://(did:[\w.:%-]+)/{re.escape(POSTS)}/([\w.:~-]+)")


@dataclass(slots=True)
class Skeet:
    """A post as Bluesky has it, with what must still be worked out if it proves to be watched."""

    post: Post
    languages: tuple[str, ...] = ()  # as the client declared them
    quotes: str | None = None  # a post whose text is still to be added

    def quoting(self, text: str) -> "Skeet":
        joined = f"{self.post.text}\n{text}".strip()[:MAX_TEXT_LENGTH]
        return Skeet(self.post.model_copy(update={"text": joined}), self.languages)

    def finished(self) -> Post:
        if not self.post.is_source:
            return self.post
        return self.post.model_copy(update={"language": self._language()})

    def _language(self) -> str | None:
        """Clients tag much English as their user's own language, so the text has a say."""
        declared = [primary_language(tag) for tag in self.languages if 0 < len(tag) < 36]
        if "en" in declared:
            return "en"
        words = re.sub(r"\S*[./@#]\w\S*", "", self.post.text)
        seen = str(py3langid.classify(words)[0]) if len(words.strip()) >= 12 else None
        return seen if seen in ("en", *declared) or not declared else declared[0]


def author_of(uri: str) -> str:
    return uri.removeprefix("at://").partition("/")[0]


def read_record(uri: str, record: Any, witnessed: datetime) -> Skeet:
    """`createdAt` is whatever the client wrote, so the time is ours."""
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
        return Skeet(validate(fields, {"post": Post}), languages, None if reply else _quoted(embed))
    except (KeyError, TypeError, AttributeError) as error:
        raise InvalidMessage(f"not a Bluesky post ({type(error).__name__}: {error})") from None


def read_view(view: Any) -> Skeet:
    """A post as the AppView gives it."""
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
    return uri if _URI.fullmatch(uri) else None  # it may as well be a list or a feed
