"""Keeps what an archive held, since unpacking one takes far longer than reading that back."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from replay.recording import Recording
from ttt_core.cache import cache_folder, replacing

READER_VERSION = 1  # raise it when a reader would give something else for the same archive


def cached(archive: Path, read: Callable[[Path], Recording]) -> Recording:
    with archive.open("rb") as content:
        digest = hashlib.file_digest(content, "sha256").hexdigest()
    file = cache_folder() / "recordings" / f"{digest}.{READER_VERSION}.json"
    codec = TypeAdapter(Recording)
    with suppress(OSError, ValidationError):
        return codec.validate_json(file.read_bytes())
    recording = read(archive)
    with suppress(OSError), replacing(file) as draft:  # a read-only home only costs time
        draft.write_bytes(codec.dump_json(recording, exclude_none=True))
    return recording
