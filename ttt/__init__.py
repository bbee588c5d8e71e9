"""Spots rumours on social media while they are still spreading.

    import ttt

    for score in ttt.score("posts.jsonl"):
        print(score.thread_id, score.risk)

`read` loads posts, `score` scores them all at once, and a `Pipeline` scores them as they come.
docs/python.md has more examples.
"""

from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

__all__ = ["Alert", "InputWarning", "Pipeline", "Post", "Score", "TttError", "read", "score"]


def _refuse_if_hidden(package: str) -> None:
    """A user's own stream.py would be run in place of our package, and might do anything."""
    found = find_spec(package)
    if found and found.origin and Path(found.origin).parent != Path(__file__).parents[1] / package:
        raise ImportError(f"{found.origin} hides ttt's own package {package!r}. Rename it.")


_refuse_if_hidden("replay")
_refuse_if_hidden("stream")

if TYPE_CHECKING:
    from stream.messages import Alert
    from ttt.pipeline import Pipeline, Score, score
    from ttt.reading import InputWarning, Post, read
    from ttt_core.errors import TttError

    __version__: str
else:
    # Each name is imported when it is first used. Importing torch takes seconds, and neither
    # `ttt --help` nor a program that only reads posts should wait for it.
    _MODULES = {
        "Alert": "stream.messages",
        "InputWarning": "ttt.reading",
        "Pipeline": "ttt.pipeline",
        "Post": "ttt.reading",
        "Score": "ttt.pipeline",
        "TttError": "ttt_core.errors",
        "read": "ttt.reading",
        "score": "ttt.pipeline",
    }

    def __getattr__(name: str) -> Any:
        if name == "__version__":
            return import_module("importlib.metadata").version("ttt")
        if name not in _MODULES:
            raise AttributeError(f"module 'ttt' has no attribute {name!r}")
        return getattr(import_module(_MODULES[name]), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
