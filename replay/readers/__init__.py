"""Reads whatever a user points at into a Recording."""

import lzma
import tarfile
import zipfile
import zlib
from pathlib import Path

from replay.readers import jsonl, pheme
from replay.readers.cache import cached
from replay.recording import Recording
from ttt_core.errors import TttError


def read(path: Path) -> Recording:
    """PHEME, as a folder or an archive, or a JSON Lines file of posts."""
    if not path.exists():
        raise TttError(
            f"{path} does not exist. Give a PHEME folder or archive, a JSON Lines file of posts, "
            "or the word pheme to download that data set."
        )
    try:
        if path.is_dir():
            recording = pheme.read_folder(path)
        elif path.is_file() and zipfile.is_zipfile(path):
            recording = cached(path, pheme.read_zip)
        elif path.is_file() and tarfile.is_tarfile(path):
            recording = cached(path, pheme.read_tar)
        else:
            recording = jsonl.read(path)
    except (EOFError, tarfile.TarError, zipfile.BadZipFile, lzma.LZMAError, zlib.error) as error:
        raise TttError(f"{path} is damaged or cut short: {error}. Fetch it again.") from None
    except OSError as error:
        raise TttError(f"Cannot read {path}: {error}. Check the file and its rights.") from None
    if not recording.messages:
        cause = f" ({recording.skipped[0]})" if recording.skipped else ""
        raise TttError(
            f"{path} holds no usable post{cause}. Give PHEME, or one JSON object a line with "
            "id, thread_id, parent_id, created_at and text."
        )
    return recording
