"""Reads a row that has our own columns."""

import math
import re
from collections.abc import Iterator
from datetime import datetime
from functools import lru_cache
from typing import Any, NamedTuple

from replay.readers.dates import Dates
from stream.messages import CONTENT, Ambiguous, Content, InvalidMessage, Post, validate

SHEET = "from a sheet"  # This key marks a CSV row, whose numbers a spreadsheet may have altered.
LABELS = {"rumour": True, "rumor": True, "nonrumour": False, "nonrumor": False}
IDS = "id", "thread_id", "parent_id", "author_id"
NOTHING = {"", "null", "none", "nan", "n/a", "#n/a", "na", "\\n", "<na>"}
_COLUMNS = {name.replace("_", ""): name for kind in CONTENT.values() for name in kind.model_fields}
_ROUNDED = re.compile(r"\d[.,]\d+e\+?\d+|\de\+\d+|\d{16,}[.,]0+", re.IGNORECASE)


class Entry(NamedTuple):
    """A message that was read from a row, with what only the rest of the file can settle."""

    message: Content
    month_first: datetime | None = None  # Its time, should the file prove to put months first.
    lacks_thread: bool = False  # It is a reply that names only its parent.
    label: tuple[str, bool] | None = None


class LeftOut(str):
    """Names a kind of row that is left out on purpose, such as retweets."""


@lru_cache(1024)
def column_name(name: str) -> str:
    bare = "".join(filter(str.isalnum, name.casefold()))
    return _COLUMNS.get(bare, bare)


def entries(row: dict[str, Any], dates: Dates) -> Iterator[Entry | InvalidMessage]:
    fields = {column_name(name): value for name, value in row.items()}
    for name, value in list(fields.items()):
        if isinstance(value, float) and math.isnan(value):  # pandas writes NaN for a missing value.
            fields[name] = None
        elif name != "text" and isinstance(value, str):
            fields[name] = value = value.strip()
            if value.casefold() in NOTHING and (name not in ("id", "thread_id") or not value):
                fields[name] = None
    if fields.get("format_version") in ("1", "1.0"):  # In a CSV file, every cell is text.
        fields["format_version"] = 1
    if not fields.get("type"):
        fields["type"] = "post"
    fields["type"] = str(fields["type"]).casefold()
    if fields["type"] == "post" and not fields.keys() & {"thread_id", "parent_id"}:
        raise InvalidMessage("it has neither a thread_id nor a parent_id")
    fields = {name: value for name, value in fields.items() if value is not None}
    fields |= {name: _exact(name, fields[name], SHEET in row) for name in IDS if name in fields}
    entry = entry_of(fields, dates, SHEET in row)

    label = "".join(filter(str.isalnum, str(fields.get("label", "")).casefold())).removesuffix("s")
    if (
        label
        and isinstance(post := entry.message, Post)
        and post.is_source
        and not entry.lacks_thread
    ):
        if label in LABELS:
            entry = entry._replace(label=(post.id, LABELS[label]))
        else:  # A label of "true" could mean a rumour, or a claim that is true.
            yield InvalidMessage("its label is left out: write rumour or non-rumour")
    yield entry


def entry_of(fields: dict[str, Any], dates: Dates, from_sheet: bool = False) -> Entry:
    """A post with neither thread nor parent is a source."""
    is_post, month_first, lacks_thread = fields.get("type", "post") == "post", None, False
    written = fields.get("created_at", None if is_post else fields.get("at"))
    if written is not None:
        fields["created_at" if is_post else "at"], month_first = dates.read(written, from_sheet)
    if is_post and fields.get("thread_id") is None:
        lacks_thread = fields.get("parent_id") is not None
        fields["thread_id"] = fields["parent_id"] if lacks_thread else fields.get("id")
    return Entry(validate(fields, CONTENT), month_first, lacks_thread)


def _exact(name: str, value: object, from_sheet: bool) -> object:
    text = str(value)
    if _ROUNDED.fullmatch(text) and (from_sheet or isinstance(value, float) or "+" in text):
        raise Ambiguous(f"the {name} {text} was rounded as a number. Export ids as text")
    if isinstance(value, float) and value.is_integer():
        return int(value)
    if from_sheet and (bare := re.fullmatch(r"""="(.*)"|'(\d+)|(\d+)[.,]0""", text)):
        return bare[bare.lastindex or 0]
    return value
