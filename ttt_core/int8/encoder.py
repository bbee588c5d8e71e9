"""Reads texts in int8, a batch to a core, while Python goes on with other work."""

import threading
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache, partial
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
import torch
from tokenizers import Encoding, Tokenizer
from torch import Tensor

from ttt_core.config import Encoder
from ttt_core.int8.files import open_session

BATCH_TOKENS = 320
# Rounding magnifies the least difference, so a text is padded by its own length and no other's.
PAD_TO = 4


class _Batch:
    """Once nobody holds it, it is forgotten, and not even run if it is still waiting."""

    def __init__(self, session: Any, tokens: dict[str, Encoding]) -> None:
        self.rows = {text: row for row, text in enumerate(tokens)}
        inputs = {
            "ids": np.array([encoding.ids for encoding in tokens.values()]),
            "mask": np.array([encoding.attention_mask for encoding in tokens.values()]),
        }
        self._job = partial(session.run, None, inputs)
        self._outputs: list[np.ndarray] = []
        cores = _other_cores()
        self.future: Future[Any] = cores.submit(self._job) if cores else Future()

    def run_here_unless_begun(self) -> None:
        if not self._outputs and self.future.cancel():
            self._outputs = self._job()

    def vector(self, text: str) -> Any:
        return (self._outputs or self.future.result())[0][self.rows[text]]

    def __del__(self) -> None:
        self.future.cancel()


@cache
def _other_cores() -> ThreadPoolExecutor | None:
    """The caller's own core is left to Python, and joins in only when it would have to wait."""
    count = torch.get_num_threads() - 1
    torch.set_num_threads(1)  # what is left to it is small, and its idle threads would spin
    if not count:
        return None
    pool = ThreadPoolExecutor(count)
    # Or Ctrl-C would wait for all that was begun. The public atexit runs too late.
    threading._register_atexit(pool.shutdown, cancel_futures=True)  # type: ignore[attr-defined]
    return pool


class Int8Encoder:
    def __init__(self, spec: Encoder, max_tokens: int) -> None:
        self.spec = spec
        self._session = open_session(spec)
        self.width: int = self._session.get_outputs()[0].shape[1]
        metadata = self._session.get_modelmeta().custom_metadata_map
        self._tokenizer = Tokenizer.from_str(metadata["tokenizer"])
        self._tokenizer.enable_truncation(max_tokens)
        self._tokenizer.enable_padding(pad_id=int(metadata["pad_id"]), pad_to_multiple_of=PAD_TO)
        self._begun = WeakValueDictionary[str, _Batch]()

    def __call__(self, texts: Sequence[str]) -> Tensor:  # [N, width]
        batches = self.read_ahead(texts)
        for batch in reversed(batches.values()):  # the other cores begin at the front
            batch.run_here_unless_begun()
        vectors = np.empty((len(texts), self.width), np.float32)
        for vector, text in zip(vectors, texts, strict=True):
            vector[:] = batches[text].vector(text)
        return torch.from_numpy(vectors)

    def read_ahead(self, texts: Sequence[str]) -> dict[str, _Batch]:
        batches: dict[str, _Batch] = {}
        by_length: defaultdict[int, list[tuple[str, Encoding]]] = defaultdict(list)
        for text in dict.fromkeys(texts):
            if begun := self._begun.get(text):
                batches[text] = begun
            else:
                tokens = self._tokenizer.encode(text)
                by_length[len(tokens)].append((text, tokens))
        for length, alike in by_length.items():
            size = max(1, BATCH_TOKENS // length)
            for start in range(0, len(alike), size):
                batch = _Batch(self._session, dict(alike[start : start + size]))
                batches |= dict.fromkeys(batch.rows, batch)
        self._begun.update(batches)
        return batches
