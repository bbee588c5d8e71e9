"""A recording's threads as whole trees, for training and for scoring from scratch."""

import math

from replay.recording import Recording
from stream.messages import Delete, DeleteAuthor, Post
from stream.stores.local_store import LocalStore
from stream.stores.transaction import Transaction
from stream.thread import Thread
from ttt_core.steps import Tree


def trees(recording: Recording) -> list[Tree]:
    """Grown by the stream's own code, so that training sees the trees that the stream will."""
    messages = list(recording)
    deleted = {(m.thread_id, m.id) for m in messages if isinstance(m, Delete)}
    erased_up_to = {
        m.author_id: m.at.timestamp() if m.at else math.inf
        for m in messages
        if isinstance(m, DeleteAuthor)
    }
    transaction = Transaction(LocalStore())
    threads = {thread_id: Thread(thread_id, transaction) for thread_id in recording.sources}
    for post in messages:
        if not isinstance(post, Post) or {(post.thread_id, post.id), (None, post.id)} & deleted:
            continue
        if post.created_at.timestamp() <= erased_up_to.get(post.author_id or "", -1):
            continue
        thread = threads.get(post.thread_id)
        if thread and thread.number_of(post.id) is None:
            thread.add(post)
    return [
        Tree(t.id, t.head.event, [node for _, node in t.nodes()], recording.is_rumour.get(t.id))
        for t in threads.values()
        if t.head.has_source
    ]
