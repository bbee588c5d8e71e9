"""Encodes source posts on idle cores, while Python is busy with the posts before them."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from itertools import count
from threading import Lock, get_ident
from typing import Self

import torch
from torch import Tensor

from ttt_core.text.cleaning import clean
from ttt_core.text.encoder import Batch, TextEncoder


class ReadAhead:
    """A pool of threads, one for each core but the caller's, and the vectors that it has made.

    Each Detector has one. It works only while it is open, in a `with` block, and closing it
    drops all unfinished work. It changes when a vector is made, and never the vector itself.
    """

    def __init__(self, source_encoders: Sequence[TextEncoder] = ()) -> None:
        # For each encoder, the job that has each expected text.
        self._expected: dict[TextEncoder, dict[str, _Job]] = {
            encoder: {} for encoder in source_encoders if encoder.uses_one_core
        }
        self._pool: ThreadPoolExecutor | None = None
        self._held = ExitStack()

    def __enter__(self) -> Self:
        if self._expected and (cores := self._held.enter_context(_torch_on_one_core())) > 1:
            self._pool = ThreadPoolExecutor(cores - 1)
            self._held.callback(self._pool.shutdown, cancel_futures=True)
        return self

    def __exit__(self, *exception: object) -> None:
        self._pool = None
        self._expected = {encoder: {} for encoder in self._expected}
        self._held.close()

    def expect(self, now: Iterable[str], later: Iterable[str]) -> None:
        """Begin on the sources of this batch and then of the next, and forget all other texts."""
        if not (pool := self._pool):
            return
        groups = [[clean(text) for text in group] for group in (now, later)]
        for encoder, before in self._expected.items():
            jobs = {text: before[text] for group in groups for text in group if text in before}
            for unwanted in set(before.values()) - set(jobs.values()):
                unwanted.cancel()
            for group in groups:
                jobs |= _start(encoder, [text for text in group if text not in jobs], pool)
            self._expected[encoder] = jobs

    def encode(self, encoder: TextEncoder, texts: Sequence[str]) -> Tensor:  # [N, width]
        """What `encoder(texts)` gives. The texts must be cleaned, and need not be expected."""
        if not (pool := self._pool) or not encoder.uses_one_core:
            return encoder(texts)
        expected = self._expected.get(encoder, {})
        jobs = {text: expected[text] for text in texts if text in expected}
        jobs |= _start(encoder, [text for text in texts if text not in jobs], pool)
        # The pool works from the oldest job on, so the caller helps from the newest one back.
        for job in sorted(set(jobs.values()), key=lambda job: -job.number):
            job.run_here_unless_begun()
        return encoder.in_order(texts, {text: job.vector(text) for text, job in jobs.items()})


class _Job:
    """One batch in the pool's queue."""

    _numbers = count()

    def __init__(self, batch: Batch, pool: ThreadPoolExecutor) -> None:
        self.number = next(self._numbers)
        self._batch = batch
        self._future = pool.submit(batch.run)
        self._vectors: Tensor | None = None

    def cancel(self) -> None:
        self._future.cancel()

    def run_here_unless_begun(self) -> None:
        if self._vectors is None and self._future.cancel():
            self._vectors = self._batch.run()

    def vector(self, text: str) -> Tensor:
        if self._vectors is None:
            self._vectors = self._future.result()
        return self._vectors[self._batch.texts.index(text)]


def _start(encoder: TextEncoder, texts: list[str], pool: ThreadPoolExecutor) -> dict[str, _Job]:
    jobs: dict[str, _Job] = {}
    for batch in encoder.batches(list(dict.fromkeys(texts))):
        jobs |= dict.fromkeys(batch.texts, _Job(batch, pool))
    return jobs


_lock = Lock()
# For each open ReadAhead: the thread that opened it, and torch's thread count before any did.
_openings: list[tuple[int, int]] = []


@contextmanager
def _torch_on_one_core() -> Iterator[int]:
    """Keep torch to one thread for the length of the block. Yields how many it had before.

    The work left to torch is small, and its idle threads would spin on the pool's cores. torch
    keeps a count for each Python thread, so each restores its own when its last block ends.
    """
    me = get_ident()
    with _lock:
        before = max([torch.get_num_threads(), *(cores for _, cores in _openings)])
        _openings.append((me, before))
        torch.set_num_threads(1)
    try:
        yield before
    finally:
        with _lock:
            _openings.remove((me, before))
            if all(thread != me for thread, _ in _openings):
                torch.set_num_threads(before)
