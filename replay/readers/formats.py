"""Recognises each row's format, and adds its posts to a recording."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from replay.readers import ours, reddit, x
from replay.readers.dates import DateOrder, Dates
from replay.readers.ours import Entry, LeftOut
from replay.recording import Recording
from stream.messages import Ambiguous, InvalidMessage
from stream.sources.bluesky.frames import ServerNotice, is_frame, read_frame
from stream.sources.incoming import IncomingPost
from ttt_core.errors import TttError

PlacedRow = tuple[str, dict[str, Any] | InvalidMessage]  # With where it is, such as "a.csv line 3".
OnInvalid = Callable[[str, InvalidMessage], None]  # Is told where an unusable row is, and why.


def add_rows(
    rows: Iterable[PlacedRow], recording: Recording, order: DateOrder | None, on_invalid: OnInvalid
) -> None:
    """Add the rows of one file or table. Whether days or months come first is settled for all."""
    dates = Dates(order)
    for where, row in rows:
        try:
            if isinstance(row, InvalidMessage):
                raise row
            dates.where = where
            for entry in _entries(row, dates):
                if isinstance(entry, Ambiguous):
                    raise entry
                if isinstance(entry, InvalidMessage):
                    on_invalid(where, entry)
                elif isinstance(entry, LeftOut):
                    recording.skipped.leave_out(entry)
                else:
                    _add(entry, recording)
        except Ambiguous as error:
            raise TttError(f"{where}: {error}.") from None
        except InvalidMessage as error:
            on_invalid(where, error)
    recording.settle_dates(dates.is_month_first())


def _entries(row: dict[str, Any], dates: Dates) -> Iterator[Entry | LeftOut | InvalidMessage]:
    if is_frame(row):
        return _jetstream(row)
    if "thread_id" not in row and reddit.recognises(row):
        return reddit.entries(row, dates)
    if "thread_id" not in row and x.recognises(row):
        return x.entries(row, dates)
    return ours.entries(row, dates)


def _jetstream(frame: dict[str, Any]) -> Iterator[Entry | LeftOut]:
    try:
        change = read_frame(frame).change
    except ServerNotice:
        change = None
    if isinstance(change, IncomingPost):
        yield Entry(change.with_language())
    else:
        yield Entry(change) if change else LeftOut("events that are not about posts")


def _add(entry: Entry, recording: Recording) -> None:
    recording.add(entry.message, entry.month_first, entry.lacks_thread)
    if entry.label:
        thread, is_rumour = entry.label
        if recording.is_rumour.setdefault(thread, is_rumour) != is_rumour:
            raise Ambiguous(f"thread {thread} has both labels. Keep one")
