"""Plans which groups, each a parent and its children, the trees of many windows need encoded.

Every vector is a numbered row. A group whose rows were met before is not encoded again, which
serves both training, where windows share groups, and the stream, where steps do.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

SOURCE, PARENT, CHILD = range(3)


class Group(NamedTuple):
    """A parent and its children, which are encoded together."""

    members: tuple[int, ...]  # Their rows. The parent's comes first.
    role: int  # The parent's role.
    first_output: int


class Snapshot(NamedTuple):
    """One tree as it stood at one size."""

    posts: list[int]  # Each post's final row.
    outputs: list[int]  # The rows of all its groups, in an order that depends only on the tree.


class Plan:
    """The groups to encode, in rounds. A group needs only the outputs of earlier rounds."""

    def __init__(self, posts: int, top_down: bool) -> None:
        """Rows below `posts` are post vectors."""
        self.rows = posts
        self.rounds: defaultdict[int, list[Group]] = defaultdict(list)
        self._top_down = top_down
        self._outputs: dict[tuple[int, ...], range] = {}
        self._ready_after: dict[int, int] = {}

    def tree(self, first_row: int, parents: Sequence[int], known: bool = False) -> Snapshot:
        """If `known`, the caller has this tree's outputs already, and none is planned."""
        children: dict[int, list[int]] = {0: []}
        for number, parent in enumerate(parents[1:], 1):
            children.setdefault(parent, []).append(number)
        snapshot = Snapshot(list(range(first_row, first_row + len(parents))), [])
        # A parent comes before its children, so this order is that of the recursion.
        for parent in sorted(children, reverse=not self._top_down):
            numbers = [parent, *children[parent]]
            members = tuple(snapshot.posts[number] for number in numbers)
            outputs = self._encode(members, PARENT if parent else SOURCE, known)
            snapshot.outputs.extend(outputs)
            for number, row in zip(numbers, outputs, strict=True):
                snapshot.posts[number] = row
        return snapshot

    def _encode(self, members: tuple[int, ...], role: int, known: bool) -> range:
        if members not in self._outputs:
            self._outputs[members] = outputs = range(self.rows, self.rows + len(members))
            self.rows = outputs.stop
            if not known:
                turn = max(self._ready_after.get(row, 0) for row in members) + 1
                self.rounds[turn].append(Group(members, role, outputs.start))
                self._ready_after.update(dict.fromkeys(outputs, turn))
        return self._outputs[members]
