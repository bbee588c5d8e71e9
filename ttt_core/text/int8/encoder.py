"""Runs an encoder in int8 on ONNX Runtime."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import torch
from tokenizers import Encoding, Tokenizer
from torch import Tensor

from ttt_core.config import Encoder
from ttt_core.text.encoder import Batch, TextEncoder
from ttt_core.text.int8.files import open_session

BATCH_TOKENS = 320
# Rounding to int8 magnifies the smallest difference in the input. So how much a text is padded
# depends only on its own length, and a batch holds only texts that are padded to the same length.
PAD_TO = 4


class Int8Encoder(TextEncoder):
    """The encoder that scoring uses on a CPU. A text's vector does not depend on its batch."""

    uses_one_core = True
    device = torch.device("cpu")

    def __init__(self, spec: Encoder, max_tokens: int) -> None:
        self.spec = spec
        self._session = open_session(spec)
        self.width = self._session.get_outputs()[0].shape[1]
        metadata = self._session.get_modelmeta().custom_metadata_map
        self._tokenizer = Tokenizer.from_str(metadata["tokenizer"])
        self._tokenizer.enable_truncation(max_tokens)
        self._tokenizer.enable_padding(pad_id=int(metadata["pad_id"]), pad_to_multiple_of=PAD_TO)

    def batches(self, texts: Sequence[str]) -> Iterator[Batch]:
        by_length: defaultdict[int, list[tuple[str, Encoding]]] = defaultdict(list)
        for text in texts:
            tokens = self._tokenizer.encode(text)
            by_length[len(tokens)].append((text, tokens))
        for length, alike in by_length.items():
            size = max(1, BATCH_TOKENS // length)
            for start in range(0, len(alike), size):
                some = dict(alike[start : start + size])
                ids = np.array([tokens.ids for tokens in some.values()])
                mask = np.array([tokens.attention_mask for tokens in some.values()])
                yield Batch(list(some), partial(self._run, ids, mask))

    def _run(self, ids: np.ndarray, mask: np.ndarray) -> Tensor:
        [vectors] = self._session.run(None, {"ids": ids, "mask": mask})
        return torch.from_numpy(vectors)
