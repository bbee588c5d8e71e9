"""Where downloads and derived data are kept between runs."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from platformdirs import user_cache_path


def cache_folder() -> Path:
    return Path(os.environ.get("TTT_CACHE") or user_cache_path("ttt"))


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a draft file to write, which replaces `path` only if the block ends without error."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)  # It may hold people's posts.
    with TemporaryDirectory(dir=path.parent, prefix=".draft-") as folder:
        draft = Path(folder, path.name)
        yield draft
        draft.replace(path)
