"""The post encoder: a strong reader for sources, and a very cheap one for every post."""

from collections.abc import Sequence
from typing import Protocol

import torch
from torch import Tensor

from ttt_core.config import Encoder, ReaderConfig
from ttt_core.cues import CueReader
from ttt_core.text import clean


class TextEncoder(Protocol):
    spec: Encoder
    width: int

    def __call__(self, texts: Sequence[str]) -> Tensor: ...  # [N, width]

    def read_ahead(self, texts: Sequence[str]) -> object: ...


def _open(spec: Encoder, max_tokens: int, device: torch.device, exact: bool) -> TextEncoder:
    # Imported late, because the int8 path is spared the seconds that transformers takes.
    if exact or device.type != "cpu":
        from ttt_core.encoder import PretrainedEncoder

        return PretrainedEncoder(spec, max_tokens, device)
    from ttt_core.int8.encoder import Int8Encoder

    return Int8Encoder(spec, max_tokens)


class Reader:
    """It learns nothing, so one serves the live weights and those of every held-out event."""

    def __init__(self, config: ReaderConfig, device: torch.device, exact: bool = True) -> None:
        self.device = device
        self._cues = CueReader(config.cues)
        self._strong, self._cheap = (
            [_open(spec, config.max_tokens, device, exact) for spec in specs]
            for specs in (config.source_encoders, config.reply_encoders)
        )
        self.source_width = self._cues.width + sum(encoder.width for encoder in self._strong)
        self.post_width = self._cues.width + sum(encoder.width for encoder in self._cheap)
        self.config = config.model_copy(
            update={
                "source_encoders": tuple(encoder.spec for encoder in self._strong),
                "reply_encoders": tuple(encoder.spec for encoder in self._cheap),
            }
        )

    def read_ahead(self, sources: Sequence[str]) -> object:
        cleaned = [clean(text) for text in sources]
        return [encoder.read_ahead(cleaned) for encoder in self._strong]

    def sources(self, texts: Sequence[str]) -> Tensor:  # [N, source_width]
        return self._read(texts, self._strong)

    def posts(self, texts: Sequence[str]) -> Tensor:  # [N, post_width]
        return self._read(texts, self._cheap)

    def _read(self, texts: Sequence[str], encoders: Sequence[TextEncoder]) -> Tensor:
        cleaned = [clean(text) for text in texts]
        cues = torch.from_numpy(self._cues(cleaned)).to(self.device)
        return torch.cat([cues, *(encoder(cleaned) for encoder in encoders)], dim=1)
