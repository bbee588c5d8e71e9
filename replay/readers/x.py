"""X's exports: version 1.1 statuses, and version 2 pages, streams and flattened posts."""

import html
from collections.abc import Iterator
from email.utils import parsedate_to_datetime
from typing import Any

from replay.readers.dates import Dates
from replay.readers.ours import Entry, LeftOut, entry_of
from stream.messages import InvalidMessage

RETWEETS = LeftOut("retweets")
MARKS = {
    "data",
    "meta",
    "errors",
    "statuses",
    "id_str",
    "in_reply_to_status_id",
    "conversation_id",
    "referenced_tweets",
    "referenced_posts",
    "delete",
    "action",
    "limit",
}
NO_LANGUAGE = {"und", "zxx", "art", "qam", "qct", "qht", "qme", "qst"}


def recognises(row: dict[str, Any]) -> bool:
    return not MARKS.isdisjoint(row) and "parent_id" not in row


def entries(row: dict[str, Any], dates: Dates) -> Iterator[Entry | LeftOut | InvalidMessage]:
    data = (
        row.get("data")
        or row.get("statuses")
        or ([row] if row.keys() & {"id", "id_str", "delete"} else [])
    )
    if not data:
        yield LeftOut("notices and empty pages")
    for tweet in data if isinstance(data, list) else [data]:
        try:
            for fields in _read(tweet, row.get("includes") or {}):
                yield entry_of(fields, dates) if fields else RETWEETS
        except InvalidMessage as error:
            yield error
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            yield InvalidMessage(f"not a post of X ({type(error).__name__}: {error})")


def status_fields(status: dict[str, Any]) -> dict[str, Any]:
    """Version 1.1 does not say which thread a reply is in."""
    whole = status.get("extended_tweet") or status
    author = status.get("user") or {}
    return {
        "id": status.get("id_str") or status["id"],
        "parent_id": status.get("in_reply_to_status_id_str") or status.get("in_reply_to_status_id"),
        "created_at": parsedate_to_datetime(status["created_at"]),
        "text": html.unescape(whole.get("full_text") or status["text"]),
        "author_id": author.get("id_str") or author.get("id"),
    }


def link_to(post_id: object) -> str:
    return f"https://twitter.com/i/web/status/{post_id}"


def _read(tweet: dict[str, Any], includes: dict[str, Any]) -> Iterator[dict[str, Any] | None]:
    if "delete" in tweet:
        notice = tweet["delete"].get("status") or tweet["delete"]["tweet"]
        yield {"type": "delete", "id": notice.get("id_str") or notice["id"]}
    elif "action" in tweet:  # A compliance result. Its time is the post's own, so we ignore it.
        yield {"type": tweet["action"], "id": tweet["id"]}
    elif "retweeted_status" in tweet or "retweeted" in _references(tweet):
        yield None
    elif "user" in tweet or "id_str" in tweet or "in_reply_to_status_id" in tweet:
        yield _with_source_facts(status_fields(tweet), tweet)
    else:
        yield _v2_fields(tweet)
        # The parent and the source often come only as expansions.
        parent = _references(tweet).get("replied_to", {})
        wanted = {parent.get("id"), tweet.get("conversation_id")} - {tweet["id"]}
        for other in [parent, *includes.get("tweets", ()), *includes.get("posts", ())]:
            if other.get("id") in wanted and "created_at" in other:
                yield _v2_fields(other)


def _references(tweet: dict[str, Any]) -> dict[str, Any]:
    listed = tweet.get("referenced_tweets") or tweet.get("referenced_posts") or ()
    return {reference["type"].replace("reposted", "retweeted"): reference for reference in listed}


def _v2_fields(tweet: dict[str, Any]) -> dict[str, Any]:
    whole = tweet.get("note_tweet") or tweet.get("note_post") or tweet
    parent = _references(tweet).get("replied_to", {}).get("id")
    edits = tweet.get("edit_history_tweet_ids") or tweet.get("edit_history_post_ids") or ()
    thread = tweet.get("conversation_id")
    fields = {
        "id": tweet["id"],
        "thread_id": tweet["id"] if thread in edits and not parent else thread,
        "parent_id": parent,
        "created_at": tweet["created_at"],
        "text": html.unescape(whole["text"]),
        "author_id": tweet.get("author_id"),
    }
    return _with_source_facts(fields, tweet)


def _with_source_facts(fields: dict[str, Any], tweet: dict[str, Any]) -> dict[str, Any]:
    if fields["parent_id"]:
        return fields
    language = None if tweet.get("lang") in NO_LANGUAGE else tweet.get("lang")
    return fields | {"url": link_to(fields["id"]), "language": language}
