"""What the stream asks of a model. Posts are numbered in arrival order, the source being 0."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol


class TreePost(Protocol):
    text: str
    parent: int  # the source is its own
    state: bytes  # what the model settled for this post; empty until it has read it


@dataclass
class Tree:
    """A whole thread."""

    id: str
    event: str | None
    posts: Sequence[TreePost]
    is_rumour: bool | None = None


@dataclass
class Step:
    """A thread's unread posts, with what the model kept from before."""

    weights: str
    state: bytes
    start: int  # the number of the first of `posts`
    posts: Sequence[TreePost]
    context: Mapping[int, TreePost]
    wanted: Sequence[int]  # the sizes of the thread at which a score is due, rising to its last


@dataclass
class StepResult:
    """The thread's new state, then one entry for each post of the step."""

    state: bytes
    nodes: list[bytes]
    attention: list[float]  # its weight in the pool, relative to the thread's other posts
    probabilities: list[float | None]  # the score, were that post the last; None if not wanted


class StreamingModel(Protocol):
    @property
    def k(self) -> int:
        """Posts to a window."""

    def knows(self, language: str | None) -> bool:
        """Whether it was trained on this language. One that is not given is taken on trust."""

    def weights_for(self, event: str | None) -> str:
        """The name of weights that never saw `event`."""

    def read_ahead(self, sources: Sequence[str]) -> object:
        """A hint that steps will soon begin with these texts. It holds while its result is kept."""

    def context(self, start: int, posts: Sequence[TreePost]) -> set[int]:
        """The earlier posts that a step over `posts` needs."""

    def step(self, steps: Sequence[Step]) -> list[StepResult]: ...
