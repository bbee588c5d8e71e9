"""Loads a pretrained encoder with transformers, and runs it in torch in full precision."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import try_to_load_from_cache
from torch import Tensor, nn
from transformers import AutoConfig, AutoModel, AutoTokenizer
from transformers.utils import logging

from ttt_core.config import Encoder
from ttt_core.errors import TttError
from ttt_core.text.encoder import Batch, TextEncoder

BATCH_TOKENS = 768  # Larger batches gain nothing on a CPU, because they spill out of its cache.


class PretrainedEncoder(TextEncoder):
    """The encoder that training, the `exact` setting and every device but the CPU use."""

    uses_one_core = False

    def __init__(self, spec: Encoder, max_tokens: int, device: torch.device) -> None:
        self._tokenizer, self._model, self.spec = load_pretrained(spec)
        self._model.to(device).eval().requires_grad_(False)
        if device.type == "cpu" and _onednn_is_quicker():
            for name, module in list(self._model.named_modules()):
                if isinstance(module, nn.Linear):
                    self._model.set_submodule(name, _OneDnnLinear(module))
        self._max_tokens = max_tokens
        self.device = device
        self.width = self._model.config.hidden_size * len(spec.layers)

    def batches(self, texts: Sequence[str]) -> Iterator[Batch]:
        if not texts:
            return
        ids = self._tokenizer(texts, truncation=True, max_length=self._max_tokens)["input_ids"]
        for rows in _of_like_length([len(row) for row in ids]):
            yield Batch(
                [texts[row] for row in rows], partial(self._run, [ids[row] for row in rows])
            )

    @torch.no_grad()
    def _run(self, ids: list[list[int]]) -> Tensor:
        rows = [torch.tensor(row) for row in ids]
        padded = nn.utils.rnn.pad_sequence(rows, True, self._tokenizer.pad_token_id).to(self.device)
        lengths = torch.tensor([[len(row)] for row in ids], device=self.device)
        mask = torch.arange(padded.shape[1], device=self.device) < lengths  # [B, S]
        return mean_states(self._model, self.spec.layers, padded, mask)


def _onednn_is_quicker() -> bool:
    """On AMD processors, oneDNN beats torch's default library only if they have AVX-512."""
    has_avx512 = torch.backends.cpu.get_cpu_capability() == "AVX512"
    return has_avx512 and torch.backends.mkldnn.is_available()


class _OneDnnLinear(nn.Module):
    """A linear layer that runs on oneDNN, and not on torch's default library."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self._weight = linear.weight.to_mkldnn()
        self._bias = None if linear.bias is None else linear.bias.to_mkldnn()

    def forward(self, inputs: Tensor) -> Tensor:
        return nn.functional.linear(inputs.to_mkldnn(), self._weight, self._bias).to_dense()


def mean_states(model: nn.Module, layers: Sequence[int], ids: Tensor, mask: Tensor) -> Tensor:
    """The mean state of each text's tokens after these layers. [B, S], [B, S] -> [B, width]"""
    output = model(input_ids=ids, attention_mask=mask, output_hidden_states=True)
    # A model that is cut down to its embeddings lists no hidden states, but it has a last one.
    after = [*(output.hidden_states or ())[:-1], output.last_hidden_state]
    states = torch.cat([after[layer] for layer in layers], dim=2)
    return (states * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)


def load_pretrained(spec: Encoder) -> tuple[Any, Any, Encoder]:
    """The tokenizer, the model without its unused layers, and a spec of exactly what was loaded.

    A trained model keeps that spec, so a later change to the encoder on the hub cannot affect it.
    """
    options = {"revision": spec.revision, "trust_remote_code": False}
    try:
        with _quietly():
            config = AutoConfig.from_pretrained(spec.name, **options)
            if max(spec.layers) > (depth := config.num_hidden_layers):
                raise TttError(f"{spec.name} has {depth} layers. Ask for no more.")
            config.num_hidden_layers = max(spec.layers)
            model = AutoModel.from_pretrained(
                spec.name, config=config, use_safetensors=True, dtype=torch.float32, **options
            )
            return AutoTokenizer.from_pretrained(spec.name, **options), model, _pinned(spec)
    except TttError:
        raise
    except Exception as error:  # The hub, the network and each file parser raise their own kinds.
        cause = str(error).strip().splitlines()[0].rstrip(".")
        raise TttError(
            f"Cannot load the encoder {spec.name}: {cause}. It must be a model on huggingface.co, "
            "which the first run has to reach, or a folder; either with safetensors weights."
        ) from None


def _pinned(spec: Encoder) -> Encoder:
    if Path(spec.name).is_dir():
        return spec.model_copy(update={"name": os.path.realpath(spec.name)})
    # The hub's cache keeps a model's files in a folder that is named after their commit.
    config = try_to_load_from_cache(spec.name, "config.json", revision=spec.revision)
    commit = Path(config).parent.name if isinstance(config, str) else spec.revision
    return spec.model_copy(update={"revision": commit})


@contextmanager
def _quietly() -> Iterator[None]:
    """Keep transformers from listing every weight of the layers that we leave out."""
    verbosity, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if had_bars:
            logging.enable_progress_bar()


def _of_like_length(lengths: Sequence[int]) -> Iterator[list[int]]:
    """Group rows of like length into batches, so that little of each batch is padding."""
    batch: list[int] = []
    for row in sorted(range(len(lengths)), key=lengths.__getitem__):
        if batch and (len(batch) + 1) * lengths[row] > BATCH_TOKENS:
            yield batch
            batch = []
        batch.append(row)
    yield batch
