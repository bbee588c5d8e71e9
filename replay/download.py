"""Fetches the official PHEME archive (Kochkina, Liakata and Zubiaga 2018) into the cache."""

import hashlib
from collections.abc import Callable
from http.client import HTTPException
from pathlib import Path
from typing import NamedTuple
from urllib.request import urlopen

from ttt_core.cache import cache_folder, replacing
from ttt_core.errors import TttError


class Archive(NamedTuple):
    """A file to download, and what it must turn out to be."""

    name: str
    size: int
    md5: str  # This is the only digest that its host publishes.


PHEME = Archive("PHEME_veracity.tar.bz2", 46_529_729, "11530d4c0c7127fc78bbc1e46f2498f8")


def download(url: str, archive: Archive, on_bytes: Callable[[int, int], None]) -> Path:
    """The archive's place in the cache. Only a whole, checked copy is ever put there."""
    path = cache_folder() / archive.name
    if path.exists() and _is_intact(path, archive):
        return path
    remedy = "Try again, or download it yourself and give its path."
    try:
        with replacing(path) as draft:
            with urlopen(url, timeout=30) as response, draft.open("wb") as file:
                while file.tell() <= archive.size and (chunk := response.read(1 << 16)):
                    file.write(chunk)
                    on_bytes(file.tell(), archive.size)
            if not _is_intact(draft, archive):
                raise TttError(f"{url} did not give {archive.name}: wrong checksum. {remedy}")
    except (OSError, HTTPException, ValueError) as error:
        raise TttError(f"Cannot download {url}: {error}. {remedy}") from None
    return path


def _is_intact(path: Path, archive: Archive) -> bool:
    return hashlib.md5(path.read_bytes(), usedforsecurity=False).hexdigest() == archive.md5
