"""Reads posts from whatever a user passes. The command and the Python API both come here."""

import os
import warnings
from collections.abc import Callable, Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any, Literal, Protocol

from replay import readers
from replay.download import PHEME, download
from replay.readers.dates import DateOrder
from replay.readers.in_memory import Item, items_of_frame
from replay.recording import FindThread, Recording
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
OnePost = Mapping[str, Any] | messages.Content
Posts = AnyPath | OnePost | Iterable[AnyPath | OnePost] | DataFrame
Events = str | Iterable[str] | None
OnNote = Callable[[str], None]  # Is given a sentence about input that was skipped or refused.


class Post(messages.Post):
    """A post as `read` gives it. A source post also has its thread's label, if there is one."""

    label: Label | None = None


class InputWarning(UserWarning):
    """Some of the input was skipped, or will get no score. The rest is used."""


def warn(note: str) -> None:
    warnings.warn(printable(note), InputWarning, stacklevel=1)


def read(*paths: AnyPath, events: Events = None, date_order: DateOrder | None = None) -> list[Post]:
    """Read files of posts, in any format that `ttt replay` takes, and merge them in time order.

    A post that is repeated comes once, and a post that the files delete is left out.

    Args:
        paths: Files, folders or archives. The word "pheme" downloads that data set.
        events: Keep only the threads of this event, or of these.
        date_order: "day-first" or "month-first", for a file whose dates do not show which.
    """
    recording = open_recording(paths, load_settings(date_order=date_order), events)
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
    if events:
        return recording.keep_events([events] if isinstance(events, str) else events)
    if not earlier_thread and (orphans := recording.count_replies_without_source()):
        on_note(
            f"{orphans:,} replies get no score, because their thread's source is not here: "
            "a post whose id equals their thread_id."
        )
    return recording


def _paths_and_items(posts: Any) -> tuple[list[AnyPath], Iterable[Item]]:
    if hasattr(posts, "columns"):
        if not hasattr(posts, "notna"):
            raise TttError("That table is not a pandas DataFrame. Give its rows as dicts.")
        return [], items_of_frame(posts)
    is_one = isinstance(posts, str | PathLike | Mapping | messages.Message)
    given = list(posts) if isinstance(posts, Iterable) and not is_one else [posts]
    paths: list[AnyPath] = [one for one in given if isinstance(one, str | PathLike)]
    return paths, [item for item in enumerate(given) if not isinstance(item[1], str | PathLike)]
