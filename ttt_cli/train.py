"""ttt train."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import BadParameter, Option

from ttt_cli import options

if TYPE_CHECKING:
    from ttt_core.config import Encoder


def _encoder_option(flag: str, reads: str) -> Any:
    return Option(
        flag,
        metavar="NAME:LAYERS",
        help=f"A Hugging Face model or a folder to read {reads} with, and how many of its layers. "
        "May be repeated.",
    )


def train(
    data: options.Data,
    out: Annotated[Path, Option(help="The folder to write the model to.")] = Path("model"),
    events: options.Events = None,
    k: Annotated[int, Option("--k", "-k", min=1, max=256, help="Posts to a window.")] = 8,
    seed: Annotated[int, Option(min=0, max=2**32 - 1)] = 0,
    epochs: Annotated[int | None, Option(min=1, help="Passes over the replies.")] = None,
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
    from replay.trees import trees
    from stream.settings import load_settings
    from ttt_cli import display, wiring

    settings = load_settings(config, device=device, date_order=date_order)
    chosen = {"source_encoders": source_encoders, "reply_encoders": reply_encoders}
    encoders = {role: tuple(map(_parse_encoder, specs)) for role, specs in chosen.items() if specs}
    recording = wiring.open_recording(data, events, settings)
    wiring.require_labels(recording)

    from ttt_core.config import NetworkConfig, ReaderConfig
    from ttt_core.cues import ENGLISH_CUES
    from ttt_core.files import check_writable, find_device, save_model
    from ttt_core.reader import Reader
    from ttt_core.training import folds
    from ttt_core.training.examples import read_examples
    from ttt_core.training.fit import Recipe

    threads = trees(recording)
    labelled = [tree for tree in threads if tree.is_rumour is not None]
    folds.check_trainable(labelled)
    check_writable(out, overwrite)
    display.note(f"Training on the {len(labelled):,} of {len(threads):,} threads with a label.")
    reader_config = ReaderConfig.model_validate({"cues": ENGLISH_CUES, **encoders})
    reader = Reader(reader_config, find_device(settings.device))
    with display.progress("Reading threads") as advance:
        examples = read_examples(labelled, reader, advance)
    with display.progress("Training networks") as advance:
        recipe = Recipe(seed=seed, epochs=epochs or Recipe.epochs)
        card, networks = folds.train(examples, reader.config, NetworkConfig(k=k), recipe, advance)
    save_model(out, card, networks)
    display.out.print(f"Wrote {', '.join(networks)}. Use them with --model {out}", soft_wrap=True)


def _parse_encoder(spec: str) -> "Encoder":
    from ttt_core.config import Encoder

    name, _, layers = spec.rpartition(":")
    if not name or not layers.isdecimal():
        raise BadParameter(f"write the encoder {spec!r} as NAME:LAYERS")
    return Encoder(name=name, layers=int(layers))
