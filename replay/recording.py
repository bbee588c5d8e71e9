"""A recording: posts in the order that they are played, with any labels that came along."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import groupby

from stream.messages import Delete, Post
from ttt_core.config import event_key
from ttt_core.errors import TttError


@dataclass
class Recording:
    messages: list[Post | Delete] = field(default_factory=list)
    is_rumour: dict[str, bool] = field(default_factory=dict)  # by thread
    claims: dict[str, str] = field(default_factory=dict)  # by thread
    skipped: list[str] = field(default_factory=list)  # where, and why

    @property
    def sources(self) -> dict[str, Post]:
        """Each thread's source post. Of a repeated one, the first counts."""
        posts = reversed(self.messages)
        found = {post.id: post for post in posts if isinstance(post, Post) and post.is_source}
        return dict(reversed(found.items()))

    def count_replies_without_source(self) -> int:
        sources = self.sources
        return sum(isinstance(m, Post) and m.thread_id not in sources for m in self.messages)

    def of_events(self, names: Iterable[str]) -> "Recording":
        """The threads of some events. The start of a name will do, if only one begins so."""
        sources = self.sources.values()
        known = sorted({source.event for source in sources if source.event})
        wanted = {_find_event(name, known) for name in names}
        threads = {source.id for source in sources if event_key(source.event or "") in wanted}
        return replace(
            self,
            messages=[m for m in self.messages if not m.thread_id or m.thread_id in threads],
            is_rumour={t: label for t, label in self.is_rumour.items() if t in threads},
        )


def _find_event(name: str, known: list[str]) -> str:
    wanted, keys = event_key(name), set(map(event_key, known))
    matches = {wanted} & keys or {key for key in keys if key.startswith(wanted)}
    if len(matches) != 1:
        remedy = f"Choose from: {', '.join(known)}" if known else "No source post names an event"
        raise TttError(f"There is no event {name!r}. {remedy}.")
    return matches.pop()


def in_play_order(messages: Iterable[Post | Delete]) -> list[Post | Delete]:
    """By time, then parents before their replies, then by id. Deletes need a time."""
    ordered: list[Post | Delete] = []
    for _, group in groupby(sorted(messages, key=_time), key=_time):
        ties = list(group)
        if len(ties) > 1:
            depth = _depths([post for post in ties if isinstance(post, Post)])
            ties.sort(
                key=lambda m: (isinstance(m, Delete), depth[m.thread_id, m.id], len(m.id), m.id)
            )
        ordered += ties
    return ordered


def _time(message: Post | Delete) -> float:
    return message.at.timestamp() if message.at else 0.0


def _depths(posts: list[Post]) -> dict[tuple[str | None, str], int]:
    """How many ancestors each post has among `posts`. Posts in a parent cycle come last."""
    present = {(post.thread_id, post.id) for post in posts}
    children: defaultdict[tuple[str, str], list[tuple[str, str]]] = defaultdict(list)
    level = []
    for post in posts:
        key, parent = (post.thread_id, post.id), (post.thread_id, post.parent_id or "")
        if parent not in present:
            parent = (post.thread_id, post.thread_id)
        if post.is_source or parent not in present:
            level.append(key)
        else:
            children[parent].append(key)
    depths: dict[tuple[str | None, str], int] = defaultdict(lambda: len(posts))
    depth = 0
    while level:
        for key in level:
            depths.setdefault(key, depth)
        level = [child for key in level for child in children.pop(key, [])]
        depth += 1
    return depths
