"""Reads whatever a user points at into a Recording."""

import io
import sqlite3
import sys
import tarfile
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from replay.readers import pheme
from replay.readers.cache import cached
from replay.readers.compression import DAMAGE, tar_members, unpacked
from replay.readers.dates import DateOrder
from replay.readers.formats import add_rows
from replay.readers.in_memory import Item, read_items
from replay.readers.rows import rows_of
from replay.recording import FindThread, Recording
from ttt_core.errors import TttError

STANDARD_INPUT = Path("-")
FORMATS = "PHEME, JSON Lines or CSV posts, or an export of X, Jetstream or Reddit"


def read(
    *paths: Path,
    items: Iterable[Item] = (),
    date_order: DateOrder | None = None,
    earlier_thread: FindThread | None = None,
) -> Recording:
    """Merge posts in memory with one PHEME folder or archive, or with any files of posts.

    `earlier_thread` finds the thread of a reply's parent, if that parent is not among these posts.
    """
    recording = _read_paths(paths, date_order) if paths else Recording()
    read_items(items, recording, date_order)
    recording.find_threads(earlier_thread)
    return recording


def _read_paths(paths: tuple[Path, ...], date_order: DateOrder | None) -> Recording:
    for path in paths:
        if path != STANDARD_INPUT and not path.exists():
            raise TttError(
                f"{path} does not exist. Give a PHEME folder or archive, a file of posts, "
                "or the word pheme to download that data set."
            )
    with _explaining(paths[0]):
        recording = Recording() if paths[1:] else _read_pheme(paths[0])
    for path in () if len(recording) else paths:
        with _explaining(path):
            for name, content in _files_in(path):
                _read_text_file(name, content, recording, date_order)
    if not len(recording):
        causes = recording.skipped.first or [f"only {what}" for what in recording.skipped.by_design]
        cause = f" ({causes[0]})" if causes else ""
        raise TttError(
            f"{' and '.join(map(str, paths))} holds no usable post{cause}. Give {FORMATS}. "
            "A post has id, thread_id, parent_id, created_at and text."
        )
    return recording


def _read_pheme(path: Path) -> Recording:
    """The recording is empty if the path is not laid out as PHEME is."""
    recording = Recording()
    if path.is_dir():
        pheme.read_folder(path, recording)
    elif path.is_file() and zipfile.is_zipfile(path):
        return cached(path, pheme.read_zip)
    elif path.is_file() and tarfile.is_tarfile(path):
        return cached(path, pheme.read_tar)
    return recording


def _files_in(path: Path) -> Iterator[tuple[str, IO[bytes]]]:
    """The name and the content of a file, or of each file in a folder or an archive."""
    if path == STANDARD_INPUT:
        yield "standard input", sys.stdin.buffer
    elif path.is_dir():
        for file in sorted(path.iterdir()):
            if file.is_file() and not file.name.startswith("."):
                yield from _files_in(file)
    elif path.is_file() and zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            yield from ((name, archive.open(name)) for name in archive.namelist() if _is_data(name))
    elif path.is_file() and tarfile.is_tarfile(path):
        yield from ((name, content) for name, content in tar_members(path) if _is_data(name))
    else:
        with path.open("rb") as content:
            yield path.name, content


def _read_text_file(
    name: str, content: IO[bytes], recording: Recording, date_order: DateOrder | None
) -> None:
    try:
        with io.TextIOWrapper(unpacked(content), "utf-8-sig", newline="") as text:
            rows = ((f"{name} line {line}", row) for line, row in rows_of(text))
            add_rows(rows, recording, date_order, recording.skipped.add)
    except UnicodeDecodeError:
        raise TttError(f"{name} is not UTF-8 text. Save it as UTF-8.") from None


def _is_data(member: str) -> bool:
    if member == "[Content_Types].xml" or member == "mimetype":
        raise TttError("That is a spreadsheet's own format. Save it as CSV (UTF-8).")
    return not member.endswith("/") and not Path(member).name.startswith(".")


@contextmanager
def _explaining(path: Path) -> Iterator[None]:
    try:
        yield
    except DAMAGE as error:
        raise TttError(f"{path} is damaged or cut short: {error}. Fetch it again.") from None
    except OSError as error:
        raise TttError(f"Cannot read {path}: {error}. Check the file and its rights.") from None
    except sqlite3.OperationalError as error:
        raise TttError(f"Cannot sort {path}: {error}. Point TMPDIR at a disk with room.") from None
