"""Saves and loads a model's folder: card.json, and a safetensors file for each set of weights.

Nothing is pickled, so loading a stranger's model cannot run their code.
"""

import hashlib
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from typing import TYPE_CHECKING, Any, TypeVar

import safetensors.torch
import torch
from pydantic import ValidationError

from ttt_core.cache import replacing
from ttt_core.causal.model import CausalModel
from ttt_core.causal.network import Network
from ttt_core.config import Card, PaperConfig, Weights
from ttt_core.errors import TttError, explain
from ttt_core.model import Model, N
from ttt_core.text.reader import Reader

if TYPE_CHECKING:
    from ttt_core.paper.words import Words

R = TypeVar("R", Reader, "Words")
SHIPPED = Path(__file__).parent / "weights"
CARD = "card.json"
REMEDY = "Copy the model's folder again, make one with ttt train, or leave out --model."


def check_writable(folder: Path, overwrite: bool) -> None:
    """Check before training that its result can be saved, so that the work is not wasted."""
    if (folder / CARD).exists() and not overwrite:
        raise TttError(f"{folder} already holds a model. Choose another --out, or add --overwrite.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=folder).close()
    except OSError as error:
        raise TttError(
            f"Cannot write to {folder}: {error.strerror}. Choose another --out."
        ) from None


def save_model(folder: Path, card: Card, networks: Mapping[str, torch.nn.Module]) -> None:
    files, described = {}, []
    for weights in card.weights:
        content = safetensors.torch.save(networks[weights.name].state_dict())
        files[f"{weights.name}.safetensors"] = content
        described.append(weights.model_copy(update={"sha256": _digest(content)}))
    card = card.model_copy(update={"weights": tuple(described)})
    files[CARD] = card.model_dump_json(indent=1).encode() + b"\n"
    for name, content in files.items():
        with replacing(folder / name) as draft:
            draft.write_bytes(content)


def load_model(folder: Path | None = None, device: str = "cpu", exact: bool = False) -> Model[Any]:
    """The shipped model, or the one in `folder`. Unless `exact`, a CPU reads in int8."""
    folder = model_folder(folder)
    card = read_card(folder)
    place = find_device(device)
    config, widths = card.network, (card.source_width, card.post_width)
    if isinstance(config, PaperConfig):
        from ttt_core.paper.model import PaperModel
        from ttt_core.paper.network import PaperNetwork
        from ttt_core.paper.words import Words

        paper = _load_networks(folder, card, partial(PaperNetwork, config, widths[1]), place)
        return PaperModel(card, _fitting(Words(card.reader, place), card, folder), paper)
    networks = _load_networks(folder, card, partial(Network, config, *widths), place)
    return CausalModel(card, _fitting(Reader(card.reader, place, exact), card, folder), networks)


def model_folder(path: Path | None) -> Path:
    """The folder that a user means: the shipped one by default, or the one that holds a card."""
    return SHIPPED if path is None else path.parent if path.name == CARD else path


def read_card(folder: Path) -> Card:
    try:
        return Card.model_validate_json((folder / CARD).read_bytes())
    except OSError:
        raise TttError(f"{folder} is not a model's folder: it has no {CARD}. {REMEDY}") from None
    except ValidationError as error:
        if any(fault["loc"] == ("format_version",) for fault in error.errors()):
            raise TttError(f"The model {folder} is in a newer format. Upgrade ttt.") from None
        raise TttError(
            f"The model file {folder / CARD} is broken: {explain(error)}. {REMEDY}"
        ) from None


def find_device(name: str) -> torch.device:
    try:
        return torch.zeros(1, device=name).device
    except (RuntimeError, AssertionError, ImportError):
        raise TttError(f"There is no device {name!r} here. Set the device to cpu.") from None


def _fitting(reader: R, card: Card, folder: Path) -> R:
    if (reader.source_width, reader.post_width) != (card.source_width, card.post_width):
        raise TttError(f"The encoders in {folder / CARD} do not fit its weights. {REMEDY}")
    return reader


def _load_networks(
    folder: Path, card: Card, build: Callable[[int], N], device: torch.device
) -> dict[str, N]:
    # Building a network draws random weights, which must not disturb the caller's random numbers.
    with torch.random.fork_rng(devices=[]):
        return {w.name: _load(folder, w, build(w.threads)).to(device).eval() for w in card.weights}


def _load(folder: Path, weights: Weights, network: N) -> N:
    path = folder / f"{weights.name}.safetensors"
    try:
        content = path.read_bytes()
    except OSError as error:
        raise TttError(f"Cannot read the model file {path}: {error.strerror}. {REMEDY}") from None
    if _digest(content) != weights.sha256:
        raise TttError(f"The model file {path} is broken: its checksum is wrong. {REMEDY}")
    try:
        network.load_state_dict(safetensors.torch.load(content))
    except (RuntimeError, safetensors.SafetensorError):
        raise TttError(f"The model file {path} does not fit its {CARD}. {REMEDY}") from None
    return network


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
