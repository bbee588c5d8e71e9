"""Reads posts from whatever a user passes. The command and the Python API both come here."""

import os
import traceback
import warnings
from collections.abc import Callable, Iterable, Mapping
from inspect import currentframe
from itertools import takewhile
from os import PathLike
from pathlib import Path
from typing import Any, Literal, Protocol

from pydantic import Field

from replay import readers
from replay.download import PHEME, download
from replay.readers.dates import DateOrder
from replay.readers.in_memory import Item, items_of_frame
from replay.recording import SKIPS_SHOWN, FindThread, Recording
from stream import messages
from stream.settings import Settings, load_settings
from ttt.terminal import printable
from ttt_core.errors import TttError


class DataFrame(Protocol):
    """A pandas DataFrame, described here so that ttt need not import pandas."""

    @property
    def columns(self) -> Any: ...

    def to_dict(self, *arguments: Any, **options: Any) -> Any: ...


Label = Literal["rumour", "non-rumour"]
_LABELS: dict[bool, Label] = {True: "rumour", False: "non-rumour"}

AnyPath = str | PathLike[str]
OnePost = Mapping[Any, Any] | messages.Content
Posts = AnyPath | OnePost | Iterable[AnyPath | OnePost] | DataFrame
Events = str | Iterable[str] | None
OnNote = Callable[[str], None]  # Is given a sentence about input that was skipped or refused.


class Post(messages.Post):
    """A post as `read` gives it. A source post also has its thread's label, if there is one."""

    replay: str | None = Field(None, exclude=True)  # Only a replay gives a post a clock.
    label: Label | None = None


class InputWarning(UserWarning):
    """Some of the input was skipped, or will get no score. The rest is used."""


def warn(note: str) -> None:
    """Warn at the user's own line, which is the nearest one on the stack that is not ours."""
    modules = (
        frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(currentframe())
    )
    ours = takewhile(lambda module: module.startswith(("ttt.", "stream.")), modules)
    warnings.warn(printable(note), InputWarning, stacklevel=len(list(ours)) + 1)


def read(
    *paths: AnyPath | Iterable[AnyPath], events: Events = None, date_order: DateOrder | None = None
) -> list[Post]:
    """Read files of posts, in any format that `ttt replay` takes, and merge them in time order.

    A post that is repeated comes once, and a post that the files delete is left out.

    Args:
        paths: Files, folders or archives, or lists of them. The word "pheme" downloads PHEME.
        events: Keep only the threads of this event, or of these.
        date_order: "day-first" or "month-first", for a file whose dates do not show which.
    """
    each = [path for given in paths for path in _as_list(given)]
    if others := [one for one in each if not _is_path(one)]:
        raise TttError(
            f"ttt.read takes paths, but was given {type(others[0]).__name__}. "
            "Pass posts that are already in memory straight to ttt.score."
        )
    recording = open_recording(each, load_settings(date_order=date_order), events)
    labels = {thread: _LABELS[is_rumour] for thread, is_rumour in recording.is_rumour.items()}
    return [
        Post.model_construct(**vars(post), label=labels.get(post.id) if post.is_source else None)
        for post in recording.remaining_posts()
    ]


def open_recording(
    posts: Posts,
    settings: Settings,
    events: Events = None,
    *,
    on_note: OnNote = warn,
    on_download: Callable[[int, int], None] = lambda done, total: None,
    earlier_thread: FindThread | None = None,
) -> Recording:
    """Read posts into a Recording, which may be larger than memory, and report what is skipped.

    Pass `earlier_thread` if these posts continue earlier ones, which may hold their sources.
    """
    names, items = _paths_and_items(posts)
    # Unlike Path.expanduser, this leaves a name such as "~posts.csv" as it is.
    paths = [Path(os.path.expanduser(name)) for name in names]  # noqa: PTH111
    if names == ["pheme"] and not paths[0].exists():
        paths = [download(settings.pheme_url, PHEME, on_download)]
    recording = readers.read(
        *paths, items=items, date_order=settings.date_order, earlier_thread=earlier_thread
    )
    for note in recording.skipped.notes():
        on_note(note)
    if events is not None:
        recording.keep_events([events] if isinstance(events, str) else events)
    if reused := recording.ids_with_several_texts():
        on_note(f"Only the first of the posts that share an id is read: {_some_of(reused)}.")
    if not earlier_thread and (orphans := recording.count_replies_without_source()):
        on_note(
            f"{orphans:,} replies get no score, because their thread's source is not here: "
            "a post whose id equals their thread_id."
        )
    return recording


def note_expired_threads(recording: Recording, settings: Settings, on_note: OnNote = warn) -> None:
    """Report the threads that a replay will drop before all of their replies have come."""
    if threads := recording.threads_silent_for(settings.expire_after):
        on_note(
            "Replies that follow a silence longer than expire_after get no score, because their "
            f"thread has expired. Raise that setting to keep these threads: {_some_of(threads)}."
        )


def _some_of(ids: list[str]) -> str:
    more = f", and {len(ids) - SKIPS_SHOWN:,} more" if ids[SKIPS_SHOWN:] else ""
    return ", ".join(ids[:SKIPS_SHOWN]) + more


def _paths_and_items(posts: Any) -> tuple[list[AnyPath], Iterable[Item]]:
    if _is_table(posts):
        if not hasattr(posts, "notna"):
            raise TttError("That table is not a pandas DataFrame. Give its rows as dicts.")
        return [], items_of_frame(posts)
    given = _as_list(posts)
    items = [(number, one) for number, one in enumerate(given) if not _is_path(one)]
    return [one for one in given if _is_path(one)], items


def _as_list(given: Any) -> list[Any]:
    # Iterating over a table would give its columns' names, which would be taken for paths.
    is_one = _is_table(given) or _is_path(given) or isinstance(given, Mapping | messages.Message)
    return list(given) if isinstance(given, Iterable) and not is_one else [given]


def _is_path(given: object) -> bool:
    return isinstance(given, str | PathLike)


def _is_table(given: object) -> bool:
    return hasattr(given, "columns")
