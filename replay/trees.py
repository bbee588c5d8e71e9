"""A recording's threads as whole trees, for training and for scoring from scratch."""

from replay.recording import Recording
from stream.detector.thread import Thread
from stream.stores.sqlite_store import SqliteStore
from stream.stores.transaction import Transaction
from ttt_core.steps import Tree


def trees(recording: Recording) -> list[Tree]:
    """Build each tree with the Detector's own code, so training and scoring see the same trees."""
    transaction = Transaction(SqliteStore())  # This is never committed.
    threads = {thread_id: Thread(thread_id, transaction) for thread_id in recording.sources}
    for post in recording.remaining_posts():
        if thread := threads.get(post.thread_id):
            thread.add(post)
    return [
        Tree(t.id, t.head.event, [node for _, node in t.nodes()], recording.is_rumour.get(t.id))
        for t in threads.values()
        if t.head.has_source
    ]
