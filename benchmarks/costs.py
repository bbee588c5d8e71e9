"""Where the time goes: all of PHEME, embedded, on one core, so that the parts add up.

python -m benchmarks.costs PATH
"""

import sys
from collections import Counter
from pathlib import Path
from time import perf_counter
from typing import Any

import torch

from benchmarks.results import save
from benchmarks.timing import seconds
from replay.player import Player
from replay.readers import read
from stream.alerter.alerter import Alerter
from stream.detector.detector import Detector
from stream.embedded import EmbeddedStages
from stream.settings import Settings
from stream.stores.sqlite_store import SqliteStore
from stream.stores.transaction import Transaction
from ttt.cli.loading import load_stages
from ttt_core.causal.model import CausalModel
from ttt_core.text.reader import Reader

PARTS = {
    "reading sources": [(Reader, "sources")],
    "cues, tree attention and GRU": [(CausalModel, "step")],
    "the Detector's trees and deadlines": [(Detector, "process")],
    "the Alerter's claims and alerts": [(Alerter, "process")],
    "storage": [
        (Transaction, "commit"),
        *((SqliteStore, name) for name in ("read", "hashes", "ranked")),
    ],
}
REST = "the rest"
ALONE = 300  # How many sources are also timed one at a time.


class Stopwatch:
    """Charges each moment to the innermost part that is running."""

    def __init__(self) -> None:
        self.spent = Counter[str]()
        self._running, self._since = REST, perf_counter()

    def switch(self, part: str) -> str:
        before, now = self._running, perf_counter()
        self.spent[before] += now - self._since
        self._running, self._since = part, now
        return before

    def watch(self, part: str, owner: type, name: str) -> None:
        method = getattr(owner, name)

        def timed(*arguments: Any, **options: Any) -> Any:
            outer = self.switch(part)
            result = method(*arguments, **options)
            self.switch(outer)
            return result

        setattr(owner, name, timed)


def main(data: Path) -> None:
    torch.set_num_threads(1)
    posts: list[Any] = list(read(data))
    sources = [post.text for post in posts if post.is_source]
    detector, alerter = load_stages(Settings(), quiet=True)
    model: Any = detector.model
    few = sources[:: len(sources) // ALONE]
    alone = sum(seconds(model.reader.sources, [text]) for text in few) / len(few)

    pipeline, stopwatch = EmbeddedStages(detector, alerter), Stopwatch()
    for part, methods in PARTS.items():
        for owner, name in methods:
            stopwatch.watch(part, owner, name)
    for batch in Player(posts):
        pipeline.process(batch)
    stopwatch.switch(REST)

    spent = stopwatch.spent
    batched = spent["reading sources"] / len(sources)
    each = {part: round(1e6 * total / len(posts)) for part, total in spent.most_common()}
    source = {"in a batch": round(1e3 * batched, 1), "alone": round(1e3 * alone, 1)}
    save("costs", {"microseconds a post": each, "ms a source": source})


if __name__ == "__main__":
    main(Path(sys.argv[1]))
