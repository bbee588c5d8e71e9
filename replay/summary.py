"""A running account of a replay."""

import heapq
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from stream.messages import Alert, Input, Post, Score


@dataclass
class ThreadSummary:
    text: str = ""
    posts: int = 0
    history: list[float] = field(default_factory=list)
    alert: str = ""


class Summary:
    def __init__(self) -> None:
        self.posts = self.scores = self.fired = self.resolved = 0
        self.threads: defaultdict[str, ThreadSummary] = defaultdict(ThreadSummary)

    def add(self, inputs: Iterable[Input], outputs: Iterable[Score | Alert]) -> None:
        self.posts += sum(isinstance(message, Post) for message in inputs)
        for output in outputs:
            thread = self.threads[output.thread_id]
            if isinstance(output, Score):
                self.scores += 1
                thread.posts = output.posts
                thread.history.append(output.probability)
                thread.text = output.source.text if output.source else thread.text
            else:
                thread.alert = output.state
                self.fired += output.state == "firing"
                self.resolved += output.state == "resolved"

    def highest(self, count: int) -> list[ThreadSummary]:
        return heapq.nlargest(count, self.threads.values(), key=lambda thread: thread.history[-1])
