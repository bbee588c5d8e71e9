"""A frozen pretrained encoder that turns texts into mean-pooled vectors, in full precision."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AutoConfig, AutoModel, AutoTokenizer
from transformers.utils import logging

from ttt_core.config import Encoder
from ttt_core.errors import TttError

BATCH_TOKENS = 768  # larger batches gain nothing on a CPU, and spill out of its cache


class PretrainedEncoder:
    def __init__(self, spec: Encoder, max_tokens: int, device: torch.device) -> None:
        self._tokenizer, self._model, self.spec = load_pretrained(spec)
        self._model.to(device).eval().requires_grad_(False)
        if device.type == "cpu" and torch.backends.mkldnn.is_available():
            _use_onednn(self._model)
        self._max_tokens = max_tokens
        self._device = device
        self.width: int = self._model.config.hidden_size * len(spec.layers)

    @torch.no_grad()
    def __call__(self, texts: Sequence[str]) -> Tensor:  # [N, width]
        row_of = {text: row for row, text in enumerate(dict.fromkeys(texts))}  # copies abound
        vectors = torch.empty(len(row_of), self.width, device=self._device)
        if not texts:
            return vectors
        tokens = self._tokenizer(list(row_of), truncation=True, max_length=self._max_tokens)
        ids = [torch.tensor(row) for row in tokens["input_ids"]]
        for rows in _batches([len(row) for row in ids]):
            padded = nn.utils.rnn.pad_sequence(
                [ids[row] for row in rows], True, self._tokenizer.pad_token_id
            ).to(self._device)
            lengths = torch.tensor([[len(ids[row])] for row in rows], device=self._device)
            mask = torch.arange(padded.shape[1], device=self._device) < lengths  # [B, S]
            vectors[rows] = mean_states(self._model, self.spec.layers, padded, mask)
        return vectors[[row_of[text] for text in texts]]

    def read_ahead(self, texts: Sequence[str]) -> None:
        """torch already gives a call every core."""


def mean_states(model: nn.Module, layers: Sequence[int], ids: Tensor, mask: Tensor) -> Tensor:
    """ids [B, S], mask [B, S] -> [B, width]"""
    output = model(input_ids=ids, attention_mask=mask, output_hidden_states=True)
    after = [*output.hidden_states[:-1], output.last_hidden_state]  # a bare table lists none
    states = torch.cat([after[layer] for layer in layers], dim=2)
    return (states * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)


def _batches(lengths: Sequence[int]) -> Iterator[list[int]]:
    """Rows of like length together, so that little is padding."""
    batch: list[int] = []
    for row in sorted(range(len(lengths)), key=lengths.__getitem__):
        if batch and (len(batch) + 1) * lengths[row] > BATCH_TOKENS:
            yield batch
            batch = []
        batch.append(row)
    yield batch


def load_pretrained(spec: Encoder) -> tuple[Any, Any, Encoder]:
    """A tokenizer, a model, and just what was loaded, so that no later change goes unnoticed."""
    logging.set_verbosity_error()  # it would list each weight of the layers that we leave out
    logging.disable_progress_bar()
    options = {"revision": spec.revision, "trust_remote_code": False}
    try:
        config = AutoConfig.from_pretrained(spec.name, **options)
        if max(spec.layers) > config.num_hidden_layers:
            raise TttError(f"{spec.name} has {config.num_hidden_layers} layers. Ask for no more.")
        config.num_hidden_layers = max(spec.layers)
        model = AutoModel.from_pretrained(
            spec.name, config=config, use_safetensors=True, dtype=torch.float32, **options
        )
        loaded = {"revision": model.config._commit_hash}
        if Path(spec.name).is_dir():
            loaded = {"name": os.path.realpath(spec.name)}
        tokenizer = AutoTokenizer.from_pretrained(spec.name, **options)
        return tokenizer, model, spec.model_copy(update=loaded)
    except TttError:
        raise
    except Exception as error:  # the hub, the network and the file parsers each have their own
        cause = str(error).strip().splitlines()[0].rstrip(".")
        raise TttError(
            f"Cannot load the encoder {spec.name}: {cause}. It must be a model on huggingface.co, "
            "which the first run has to reach, or a folder; either with safetensors weights."
        ) from None


class _OneDnnLinear(nn.Module):
    """torch's default matrix library runs at half this speed on AMD processors."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self._weight = torch.ops.mkldnn._reorder_linear_weight(linear.weight, BATCH_TOKENS)
        self._bias = linear.bias

    def forward(self, inputs: Tensor) -> Tensor:
        linear = torch.ops.mkldnn._linear_pointwise
        outputs: Tensor = linear(inputs, self._weight, self._bias, "none", [], "")
        return outputs


def _use_onednn(module: nn.Module) -> None:
    for name, child in module.named_children():
        if isinstance(child, nn.Linear):
            setattr(module, name, _OneDnnLinear(child))
        else:
            _use_onednn(child)
