"""A recording's threads as whole trees, for training and for scoring from scratch."""

from replay.recording import Recording
from stream.messages import Post
from stream.store import MemoryStore
from stream.thread import Thread
from stream.transaction import Transaction
from ttt_core.steps import Tree


def trees(recording: Recording) -> list[Tree]:
    """Grown by the stream's own code, so that training sees the trees that the stream will."""
    transaction = Transaction(MemoryStore())
    threads = {thread_id: Thread(thread_id, transaction) for thread_id in recording.sources}
    deleted = {(m.thread_id, m.id) for m in recording.messages if not isinstance(m, Post)}
    for post in recording.messages:
        if not isinstance(post, Post) or {(post.thread_id, post.id), (None, post.id)} & deleted:
            continue
        thread = threads.get(post.thread_id)
        if thread and thread.number_of(post.id) is None:
            thread.add(post)
    return [
        Tree(thread.id, thread.head.event, list(thread.nodes()), recording.is_rumour.get(thread.id))
        for thread in threads.values()
        if thread.head.has_source
    ]
