"""Reads texts in int8, a batch to a core, while Python goes on with other work."""

import threading
from collections import defaultdict
from collections.abc import Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import Any

import numpy as np
import torch
from tokenizers import Encoding, Tokenizer
from torch import Tensor

from ttt_core.config import Encoder
from ttt_core.int8.files import open_session

BATCH_TOKENS = 320
# Rounding magnifies the least difference, so a text is padded by its own length and no other's.
PAD_TO = 4

Begun = dict[str, tuple[Future[Any], int]]  # each text's batch, and its row


@cache
def _cores() -> ThreadPoolExecutor:
    pool = ThreadPoolExecutor(torch.get_num_threads())
    torch.set_num_threads(1)  # what is left to it is small, and its idle threads would spin
    # Or Ctrl-C would wait for all that was begun. The public atexit runs too late.
    threading._register_atexit(pool.shutdown, cancel_futures=True)  # type: ignore[attr-defined]
    return pool


class Int8Encoder:
    def __init__(self, spec: Encoder, max_tokens: int) -> None:
        self.spec = spec
        self._session = open_session(spec)
        self._cores = _cores()
        self.width: int = self._session.get_outputs()[0].shape[1]
        metadata = self._session.get_modelmeta().custom_metadata_map
        self._tokenizer = Tokenizer.from_str(metadata["tokenizer"])
        self._tokenizer.enable_truncation(max_tokens)
        self._tokenizer.enable_padding(pad_id=int(metadata["pad_id"]), pad_to_multiple_of=PAD_TO)
        self._older: Begun = {}
        self._newer: Begun = {}

    def __call__(self, texts: Sequence[str]) -> Tensor:  # [N, width]
        distinct = dict.fromkeys(texts)
        begun = {t: self._older.pop(t, None) or self._newer.pop(t, None) for t in distinct}
        places = {text: place for text, place in begun.items() if place}
        places |= self._begin([text for text in distinct if text not in places])
        vectors = np.empty((len(texts), self.width), np.float32)
        for vector, (batch, row) in zip(vectors, map(places.__getitem__, texts), strict=True):
            vector[:] = batch.result()[0][row]
        return torch.from_numpy(vectors)

    def read_ahead(self, texts: Sequence[str]) -> None:
        """Only two hints are kept, or repeated posts would queue up work that nobody wants."""
        for batch, _ in self._older.values():
            batch.cancel()
        self._older, self._newer = self._newer, self._begin(dict.fromkeys(texts))

    def _begin(self, texts: Iterable[str]) -> Begun:
        by_length: defaultdict[int, list[tuple[str, Encoding]]] = defaultdict(list)
        for text in texts:
            tokens = self._tokenizer.encode(text)
            by_length[len(tokens)].append((text, tokens))
        begun: Begun = {}
        for length, alike in by_length.items():
            size = max(1, BATCH_TOKENS // length)
            for start in range(0, len(alike), size):
                rows = alike[start : start + size]
                inputs = {
                    "ids": np.array([tokens.ids for _, tokens in rows]),
                    "mask": np.array([tokens.attention_mask for _, tokens in rows]),
                }
                batch = self._cores.submit(self._session.run, None, inputs)
                begun |= {text: (batch, row) for row, (text, _) in enumerate(rows)}
        return begun
