"""Derives an int8 ONNX file from a torch encoder.

python -m ttt_core.text.int8.export SPEC FILE
"""

import sys
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AttentionInterface, AttentionMaskInterface

from ttt_core.config import Encoder
from ttt_core.errors import TttError
from ttt_core.text.int8.files import REFUSED
from ttt_core.text.pretrained import load_pretrained, mean_states

# These made-up posts show how large each channel's values get, which varies little between texts.
SAMPLES = (
    "BREAKING: police say 3 people were hurt near the station, reports unconfirmed http #city",
    "omg is this real?? @user i can't believe it 😢 … “stay safe” everyone!",
    "The minister will speak at 10:30 p.m. (local time) - via @user",
    "RT @user: PHOTOS | Crowds gather &amp; sing as the river floods; 1,200 homes dark. http http",
    "Honestly, I have worked in a pharmacy for years. Nobody ever told us that, and the study "
    "they keep citing was withdrawn. It had twelve patients! Read it yourself before you share.",
    "Le pont est fermé, selon la mairie. Die Brücke ist gesperrt. 橋は閉鎖されました",
    "WHY WON'T THEY ANSWER #StopTheLies #NoMore",
    "Team wins 2-1, shares fall 4.5% to $18",
    "no",
    "",
)
HEADROOM = 1.1  # The int8 range covers this much more than the samples reach.
PLAIN_ATTENTION = {"bert", "roberta", "xlm-roberta"}  # Other kinds may add terms to the scores.


class _Int8Linear(nn.Module):
    """A linear layer in int8. Its scales are fixed, so no text's vector depends on its batch."""

    shrink: Tensor
    zero: Tensor
    weight: Tensor
    scale: Tensor
    bias: Tensor

    def __init__(self, linear: nn.Linear, inputs: Tensor) -> None:
        super().__init__()
        # A few huge channels would use up the whole int8 range. So each input channel is divided
        # by the square root of its reach, and the weights are multiplied by the same.
        reach = inputs.abs().amax(0)
        spread = reach.clamp(min=reach.median().item() + 1e-6).sqrt()
        low, high = (HEADROOM * (inputs / spread)).aminmax()
        low, high = low.clamp(max=0), high.clamp(min=1e-6)
        step = spread * (high - low) / 255
        scale = (linear.weight * step).abs().amax(1).clamp(min=1e-12) / 127
        weight = (linear.weight * step / scale[:, None]).round()
        mean = inputs.mean(0)
        buffers = {
            "shrink": 1 / step,
            "zero": (255 * low / (low - high)).round().to(torch.uint8),
            "weight": weight.T.contiguous().to(torch.int8),
            "scale": scale,
            # The bias also corrects the mean error that comes from rounding the weights.
            "bias": linear(mean) - weight @ (mean / step) * scale,
        }
        for name, value in buffers.items():
            self.register_buffer(name, value)

    def forward(self, inputs: Tensor) -> Tensor:
        one = torch.ones(())
        levels = torch.onnx.ops.symbolic(
            "QuantizeLinear",
            (inputs * self.shrink, one, self.zero),
            dtype=torch.uint8,
            shape=inputs.shape,
        )
        return torch.onnx.ops.symbolic(
            "com.microsoft::MatMulIntegerToFloat",
            (levels, self.weight, one, self.scale, self.zero, None, self.bias),
            dtype=inputs.dtype,
            shape=(*inputs.shape[:-1], len(self.bias)),
            version=1,
        )


def _fused_attention(
    module: nn.Module, query: Tensor, key: Tensor, value: Tensor, mask: Tensor, **_: object
) -> tuple[Tensor, None]:
    """[B, heads, S, D] -> [B, S, heads, D], as one operator. The transposes cancel BERT's own."""
    heads = query.shape[1]
    query, key, value = (part.transpose(1, 2).flatten(2) for part in (query, key, value))
    mixed, *_rest = torch.onnx.ops.attention(
        query, key, value, mask, q_num_heads=heads, kv_num_heads=heads
    )
    return mixed.unflatten(2, (heads, -1)), None


AttentionInterface.register("fused", _fused_attention)
AttentionMaskInterface.register("fused", AttentionMaskInterface()["eager"])


class _Pooled(nn.Module):
    """An encoder with its mean pooling, so that both are exported as one graph."""

    def __init__(self, model: nn.Module, layers: tuple[int, ...]) -> None:
        super().__init__()
        self.model = model
        self.layers = layers

    def forward(self, ids: Tensor, mask: Tensor) -> Tensor:
        return mean_states(self.model, self.layers, ids, mask)


@torch.no_grad()
def export(spec: Encoder, file: Path) -> None:
    tokenizer, model, _ = load_pretrained(spec)
    is_plain = model.config.model_type in PLAIN_ATTENTION
    model.set_attn_implementation("fused" if is_plain else "eager")
    pooled = _Pooled(model, spec.layers).eval()
    for name, inputs in _inputs_of_linears(pooled, tokenizer).items():
        linear: Any = pooled.get_submodule(name)
        pooled.set_submodule(name, _Int8Linear(linear, torch.cat(inputs)))

    example = tokenizer(list(SAMPLES), padding=True, return_tensors="pt")
    program: Any = torch.onnx.export(
        pooled,
        (example["input_ids"], example["attention_mask"]),
        input_names=["ids", "mask"],
        dynamic_shapes=[dict.fromkeys((0, 1), torch.export.Dim.DYNAMIC)] * 2,
        opset_version=23,
        verbose=False,
    )
    program.model.metadata_props["pad_id"] = str(tokenizer.pad_token_id)
    program.model.metadata_props["tokenizer"] = tokenizer.backend_tokenizer.to_str()
    program.save(file, external_data=False)


def _inputs_of_linears(pooled: _Pooled, tokenizer: Any) -> dict[str, list[Tensor]]:
    names = {part: name for name, part in pooled.named_modules() if isinstance(part, nn.Linear)}
    seen = defaultdict(list)

    def note(linear: nn.Linear, inputs: tuple[Tensor]) -> None:
        seen[names[linear]].append(inputs[0].flatten(0, -2))

    with ExitStack() as hooks:
        for linear in names:
            hooks.enter_context(linear.register_forward_pre_hook(note))
        for text in SAMPLES:
            tokens = tokenizer(text, return_tensors="pt")
            pooled(tokens["input_ids"], tokens["attention_mask"])
    return seen


if __name__ == "__main__":
    try:
        export(Encoder.model_validate_json(sys.argv[1]), Path(sys.argv[2]))
    except TttError as error:
        print(error)
        sys.exit(REFUSED)
