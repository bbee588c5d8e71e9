"""What the stream passes to a model, and gets back.

A thread's posts are numbered in order of arrival, and the source's number is 0.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol


class TreePost(Protocol):
    """What a model needs to know of one post."""

    text: str
    parent: int  # The parent's number. The source is its own parent.
    state: bytes  # The model's state for this post. It is empty until the model has read the post.


@dataclass
class Tree:
    """A whole thread, for training or for scoring from scratch."""

    id: str
    event: str | None
    posts: Sequence[TreePost]
    is_rumour: bool | None = None


@dataclass
class Step:
    """One thread's unread posts, with the state that the model left after the earlier ones."""

    weights: str
    state: bytes
    start: int  # The number of the first of `posts`.
    posts: Sequence[TreePost]
    context: Mapping[int, TreePost]  # The earlier posts that `Model.context` asked for.
    wanted: Sequence[int]  # The sizes of the thread at which a score is due, in rising order.


@dataclass
class StepResult:
    """The thread's new state, and then lists with one entry for each post of the step."""

    state: bytes
    nodes: list[bytes]  # Each post's state.
    attention: list[float]  # Each post's weight, relative to the thread's other posts.
    probabilities: list[float | None]  # The score after each post. It may be None if not wanted.
