"""Counts what an embedded run has done."""

from collections.abc import Iterable
from dataclasses import dataclass

from stream.messages import Alert, Input, Post, Score


@dataclass
class Summary:
    """The totals that the command prints at the end. They take no more memory in a long run."""

    posts: int = 0
    threads: int = 0
    scores: int = 0
    fired: int = 0
    notified: int = 0

    def add(self, inputs: Iterable[Input], outputs: Iterable[Score | Alert]) -> None:
        self.posts += sum(isinstance(message, Post) for message in inputs)
        for output in outputs:
            if isinstance(output, Score):
                self.scores += 1
                self.threads += bool(output.source) and output.revision == 0
            else:
                self.fired += output.state == "firing"
                self.notified += output.state == "firing" and output.notifies
