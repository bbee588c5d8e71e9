"""ttt train."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import BadParameter, Option

from ttt.cli import options

if TYPE_CHECKING:
    from ttt_core.config import Encoder, NetworkConfig


def _encoder_option(flag: str, reads: str) -> Any:
    return Option(
        flag,
        metavar="NAME:LAYERS",
        help=f"A Hugging Face model or a folder to read {reads} with, and the layers whose states "
        "to use, such as 5 or 7,11. May be repeated.",
    )


def train(
    data: options.Data,
    out: Annotated[Path, Option(help="The folder to write the model to.")] = Path("model"),
    preset: Annotated[
        str | None,
        Option(
            "--model",
            metavar="PRESET",
            help="One of the paper's: ttt-g-td, ttt-g-bu, ttt-t-td, ttt-t-bu or trans. "
            "Default: ttt's own.",
        ),
    ] = None,
    width: Annotated[int | None, Option(min=1, max=1024, help="Of the network's layers.")] = None,
    events: options.Events = None,
    k: Annotated[int, Option("--k", "-k", min=1, max=256, help="Posts to a window.")] = 8,
    seed: Annotated[int, Option(min=0, max=2**32 - 1)] = 0,
    epochs: Annotated[int | None, Option(min=1, help="Passes over the threads.")] = None,
    source_encoders: Annotated[
        list[str] | None, _encoder_option("--source-encoder", "sources")
    ] = None,
    reply_encoders: Annotated[
        list[str] | None, _encoder_option("--reply-encoder", "replies")
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace a model in --out.")] = False,
    device: options.Device = None,
    date_order: options.DateOrder = None,
    config: options.Config = None,
) -> None:
    """Train weights for live use, and a set for each held-out event."""
    from stream.settings import load_settings
    from ttt.cli import display, loading

    settings = load_settings(config, device=device, date_order=date_order)
    network = _network_config(preset, k, width)
    chosen = {"source_encoders": source_encoders, "reply_encoders": reply_encoders}
    encoders = {role: tuple(map(_parse_encoder, specs)) for role, specs in chosen.items() if specs}
    if preset and encoders:
        raise BadParameter("the paper's models read with BERT's embeddings, and take no encoder")
    recording = loading.load_recording(data, events, settings)
    loading.require_labels(recording)

    from ttt.training import Training

    recipe = {"seed": seed} | ({"epochs": epochs} if epochs else {})
    training = Training(network, encoders, recipe, settings.device, display.note, display.progress)
    written = training.run(recording, out, overwrite)
    display.out.print(f"Wrote {', '.join(written)}. Use them with --model {out}", soft_wrap=True)


def _network_config(preset: str | None, k: int, width: int | None) -> "NetworkConfig":
    from ttt_core.config import PRESETS, NetworkConfig

    if preset and preset.casefold() not in PRESETS:
        raise BadParameter(f"--model names one of {', '.join(PRESETS)}; --out names the folder")
    base = PRESETS[preset.casefold()] if preset else NetworkConfig()
    if width and width % base.heads:
        raise BadParameter(f"--width must be a multiple of the {base.heads} heads")
    return base.resized(k, width or base.width)


def _parse_encoder(spec: str) -> "Encoder":
    from ttt_core.config import Encoder

    name, _, listed = spec.rpartition(":")
    layers = [layer.strip() for layer in listed.split(",")]
    if not name or not all(map(str.isdecimal, layers)):
        raise BadParameter(f"write the encoder {spec!r} as NAME:LAYERS, such as NAME:7,11")
    return Encoder(name=name, layers=tuple(map(int, layers)))
