"""Turns posts into the vectors that our network takes."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from ttt_core.config import Encoder, ReaderConfig
from ttt_core.text.cleaning import clean
from ttt_core.text.cues import CueReader
from ttt_core.text.encoder import TextEncoder

Encode = Callable[[TextEncoder, Sequence[str]], Tensor]  # Runs an encoder on cleaned texts.


class Reader:
    """Reads each source with a strong encoder, and every post with the cheap cues.

    It learns nothing, so one reader serves the live weights and those of every held-out event.
    """

    def __init__(self, config: ReaderConfig, device: torch.device, exact: bool = True) -> None:
        self.device = device
        self._cues = CueReader(config.cues)
        self.source_encoders, self.reply_encoders = (
            [_open(spec, config.max_tokens, device, exact) for spec in specs]
            for specs in (config.source_encoders, config.reply_encoders)
        )
        self.source_width = self._cues.width + sum(e.width for e in self.source_encoders)
        self.post_width = self._cues.width + sum(e.width for e in self.reply_encoders)
        self.config = config.model_copy(
            update={
                "source_encoders": tuple(encoder.spec for encoder in self.source_encoders),
                "reply_encoders": tuple(encoder.spec for encoder in self.reply_encoders),
            }
        )

    def sources(self, texts: Sequence[str], encode: Encode = TextEncoder.__call__) -> Tensor:
        """[N, source_width]"""
        return self._read(texts, self.source_encoders, encode)

    def posts(self, texts: Sequence[str], encode: Encode = TextEncoder.__call__) -> Tensor:
        """[N, post_width]"""
        return self._read(texts, self.reply_encoders, encode)

    def _read(self, texts: Sequence[str], encoders: list[TextEncoder], encode: Encode) -> Tensor:
        cleaned = [clean(text) for text in texts]
        cues = torch.from_numpy(self._cues(cleaned)).to(self.device)
        return torch.cat([cues, *(encode(encoder, cleaned) for encoder in encoders)], dim=1)


def _open(spec: Encoder, max_tokens: int, device: torch.device, exact: bool) -> TextEncoder:
    # Each is imported only if it is used, because importing transformers takes seconds.
    if exact or device.type != "cpu":
        from ttt_core.text.pretrained import PretrainedEncoder

        return PretrainedEncoder(spec, max_tokens, device)
    from ttt_core.text.int8.encoder import Int8Encoder

    return Int8Encoder(spec, max_tokens)
