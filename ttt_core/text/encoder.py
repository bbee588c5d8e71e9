"""What the two ways of running a pretrained encoder have in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from ttt_core.config import Encoder


class Batch(NamedTuple):
    """Texts that are tokenised and ready. `run` encodes them, and any thread may call it."""

    texts: list[str]
    run: Callable[[], Tensor]  # [len(texts), width]


class TextEncoder(ABC):
    """A frozen pretrained encoder that gives one vector for each text. A `Reader` holds them."""

    spec: Encoder
    width: int
    device: torch.device
    uses_one_core: bool  # If so, other cores can encode other batches at the same time.

    def __call__(self, texts: Sequence[str]) -> Tensor:  # [N, width]
        vectors: dict[str, Tensor] = {}
        for batch in self.batches(list(dict.fromkeys(texts))):  # Copies of a post are common.
            vectors.update(zip(batch.texts, batch.run(), strict=True))
        return self.in_order(texts, vectors)

    @abstractmethod
    def batches(self, texts: Sequence[str]) -> Iterator[Batch]:
        """Divide distinct texts into the batches that this encoder runs quickest."""

    def in_order(self, texts: Sequence[str], vectors: Mapping[str, Tensor]) -> Tensor:
        if not texts:
            return torch.empty(0, self.width, device=self.device)
        return torch.stack([vectors[text] for text in texts])
