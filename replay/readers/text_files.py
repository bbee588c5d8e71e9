"""One file of posts, plain or compressed, whatever its rows' format."""

import bz2
import gzip
import io
import lzma
from collections.abc import Callable, Iterator
from typing import IO, Any

import zstandard

from replay.readers import ours, reddit, x
from replay.readers.dates import DateOrder, Dates
from replay.readers.ours import Entry, LeftOut
from replay.readers.rows import rows_of
from replay.recording import Recording
from stream.messages import Ambiguous, InvalidMessage
from stream.sources.bluesky import Skeet
from stream.sources.frames import ServerNotice, is_frame, read_frame
from ttt_core.errors import TttError


class _Zstandard(io.RawIOBase):
    """The library's own reader ends quietly where a file was cut."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._library = zstandard.ZstdDecompressor(max_window_size=2**31)  # as Reddit's dumps need
        self._frame: Any = None
        self._rest, self._ready = b"", memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not self._ready:
            if not (chunk := self._rest or self._file.read(1 << 12)):
                if self._frame:
                    raise EOFError("it ends inside a frame")
                return 0
            self._frame = self._frame or self._library.decompressobj()
            self._ready, self._rest = memoryview(self._frame.decompress(chunk)), b""
            if self._frame.eof:
                self._frame, self._rest = None, self._frame.unused_data
        size = min(len(buffer), len(self._ready))
        buffer[:size], self._ready = self._ready[:size], self._ready[size:]
        return size


UNPACKERS: dict[bytes, Callable[[Any], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
    b"\x28\xb5\x2f\xfd": lambda file: io.BufferedReader(_Zstandard(file)),
}


def read_text_file(name: str, file: Any, recording: Recording, order: DateOrder | None) -> None:
    start = file.peek(8)
    file = next(
        (unpack(file) for mark, unpack in UNPACKERS.items() if start.startswith(mark)), file
    )
    dates = Dates(order)
    try:
        for line, row in rows_of(io.TextIOWrapper(file, "utf-8-sig", newline="")):
            where = f"{name} line {line}"
            try:
                if isinstance(row, InvalidMessage):
                    raise row
                dates.where = where
                for entry in _entries(row, dates):
                    _add(entry, recording, where)
            except Ambiguous as error:
                raise TttError(f"{where}: {error}.") from None
            except InvalidMessage as error:
                recording.skipped.add(where, error)
    except UnicodeDecodeError:
        raise TttError(f"{name} is not UTF-8 text. Save it as UTF-8.") from None
    recording.settle(dates.is_month_first())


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
    if isinstance(change, Skeet):
        yield Entry(change.finished())
    else:
        yield Entry(change) if change else LeftOut("events that are not about posts")


def _add(entry: Entry | LeftOut | InvalidMessage, recording: Recording, where: str) -> None:
    if isinstance(entry, LeftOut):
        recording.skipped.leave_out(entry)
    elif isinstance(entry, Ambiguous):
        raise entry
    elif isinstance(entry, InvalidMessage):
        recording.skipped.add(where, entry)
    else:
        recording.add(entry.message, entry.month_first, entry.loose)
        if entry.label:
            thread, is_rumour = entry.label
            if recording.is_rumour.setdefault(thread, is_rumour) != is_rumour:
                raise Ambiguous(f"thread {thread} has both labels. Keep one")
