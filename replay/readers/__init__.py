"""Reads whatever a user points at into a Recording."""

import lzma
import sqlite3
import sys
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import zstandard

from replay.readers import pheme
from replay.readers.cache import cached
from replay.readers.dates import DateOrder
from replay.readers.text_files import read_text_file
from replay.recording import Recording
from ttt_core.errors import TttError

STANDARD_INPUT = Path("-")
FORMATS = "PHEME, JSON Lines or CSV posts, or an export of X, Jetstream or Reddit"
DAMAGE = (
    EOFError,
    tarfile.TarError,
    zipfile.BadZipFile,
    lzma.LZMAError,
    zlib.error,
    zstandard.ZstdError,
)


def read(*paths: Path, date_order: DateOrder | None = None) -> Recording:
    """One PHEME folder or archive, or any number of files of posts, merged."""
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
            _read_files(path, recording, date_order)
    recording.find_threads()
    if not len(recording):
        causes = recording.skipped.first or [f"only {what}" for what in recording.skipped.by_design]
        cause = f" ({causes[0]})" if causes else ""
        raise TttError(
            f"{' and '.join(map(str, paths))} holds no usable post{cause}. Give {FORMATS}. "
            "A post has id, thread_id, parent_id, created_at and text."
        )
    return recording


def _read_pheme(path: Path) -> Recording:
    recording = Recording()
    if path.is_dir():
        pheme.read_folder(path, recording)
    elif path.is_file() and zipfile.is_zipfile(path):
        return cached(path, pheme.read_zip)
    elif path.is_file() and tarfile.is_tarfile(path):
        return cached(path, pheme.read_tar)
    return recording


def _read_files(path: Path, recording: Recording, date_order: DateOrder | None) -> None:
    if path == STANDARD_INPUT:
        read_text_file("standard input", sys.stdin.buffer, recording, date_order)
    elif path.is_dir():
        for file in sorted(path.iterdir()):
            if file.is_file() and not file.name.startswith("."):
                _read_files(file, recording, date_order)
    elif path.is_file() and zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            for name in filter(_is_data, archive.namelist()):
                read_text_file(name, archive.open(name), recording, date_order)
    elif path.is_file() and tarfile.is_tarfile(path):
        for name, content in pheme.members(path):
            if _is_data(name):
                read_text_file(name, content, recording, date_order)
    else:
        with path.open("rb") as content:
            read_text_file(path.name, content, recording, date_order)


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
