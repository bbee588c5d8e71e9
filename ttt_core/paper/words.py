"""The paper's text cleaning, and BERT's frozen word-piece embeddings."""

import re
from collections.abc import Sequence

import torch
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS
from torch import Tensor

from ttt_core.config import Encoder, ReaderConfig
from ttt_core.text.cleaning import clean
from ttt_core.text.pretrained import load_pretrained

BERT = ReaderConfig(
    source_encoders=(Encoder(name="google-bert/bert-base-uncased", layers=(0,)),), cues={}
)


def content_words(text: str) -> str:
    words = re.findall(r"[a-z]+", clean(text).lower().replace("'", "").replace("’", ""))
    return " ".join(word for word in words if word not in ENGLISH_STOP_WORDS)


class Words:
    """Splits posts into word pieces and embeds them. It is the paper's models' reader."""

    def __init__(self, config: ReaderConfig, device: torch.device) -> None:
        self.device = device
        self._tokenizer, model, spec = load_pretrained(config.source_encoders[0])
        self._embeddings = model.embeddings.to(device).eval().requires_grad_(False)
        self.source_width = self.post_width = model.config.hidden_size
        self.config = config.model_copy(update={"source_encoders": (spec,)})

    def pieces(self, texts: Sequence[str]) -> list[list[int]]:
        found = self._tokenizer(
            [content_words(text) for text in texts],
            add_special_tokens=False,
            truncation=True,
            max_length=self.config.max_tokens,
        )
        return [row or [self._tokenizer.unk_token_id] for row in found["input_ids"]]

    def embed(self, posts: Sequence[Sequence[int]]) -> Tensor:  # [pieces of all posts, width]
        ids = torch.tensor([[piece for post in posts for piece in post]], device=self.device)
        places = ids.new_tensor([[place for post in posts for place in range(len(post))]])
        vectors: Tensor = self._embeddings(ids, torch.zeros_like(ids), places)
        return vectors[0]
