"""Unpacks compressed files and tar archives."""

import bz2
import gzip
import lzma
import re
import sys
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import IO, Any

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

# What the libraries raise for a file that is damaged or cut short.
DAMAGE = EOFError, tarfile.TarError, zipfile.BadZipFile, lzma.LZMAError, zlib.error, zstd.ZstdError

# Reddit's dumps are packed with a window of 2 GiB, which zstd refuses unless it is told to.
_LONG_WINDOW: dict[int, int] = {zstd.DecompressionParameter.window_log_max: 31}
_UNPACKERS: dict[bytes, Callable[[Any], Any]] = {  # By a pattern for the file's first bytes.
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d(1AY&SY|\x17rE8P)": bz2.open,
    rb"\xfd7zXZ|\x5d\x00\x00": lzma.open,
    rb"\x28\xb5\x2f\xfd": partial(zstd.open, options=_LONG_WINDOW),
}
_PADDING_CHECKED = 1 << 20


def unpacked(file: Any) -> Any:
    """A binary file's content, uncompressed if its first bytes show that it is compressed."""
    start = file.peek(10)
    return next((open(file) for mark, open in _UNPACKERS.items() if re.match(mark, start)), file)


def tar_members(path: Path) -> Iterator[tuple[str, IO[bytes]]]:
    """The name and the content of each file in a tar archive."""
    with path.open("rb") as file, unpacked(file) as stream:
        end = 0
        with tarfile.open(fileobj=stream, mode="r:") as archive:
            for member in archive:
                end = member.offset_data + (member.size if member.sparse is None else 0)
                if member.isfile() and (content := archive.extractfile(member)):
                    yield member.name, content
        # tarfile stops without an error at a header that is missing or damaged. A whole archive
        # has at least one block of zeros after its last file, and nothing else.
        rest = stream.read(_PADDING_CHECKED)
        if rest.strip(b"\0") or stream.tell() < end + -end % tarfile.BLOCKSIZE + tarfile.BLOCKSIZE:
            raise tarfile.ReadError("it has no end mark")
