"""Spots rumours on social media while they are still spreading.

    import ttt

    for score in ttt.score("posts.jsonl"):
        print(score.thread_id, score.risk)

`read` loads posts, `score` scores them all at once, and a `Pipeline` scores them as they come.
docs/python.md has more examples.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__all__ = ["Alert", "InputWarning", "Pipeline", "Post", "Score", "TttError", "read", "score"]

if TYPE_CHECKING:
    from stream.messages import Alert, Score
    from ttt.pipeline import Pipeline, score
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
        "Score": "stream.messages",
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
