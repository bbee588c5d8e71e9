"""A model's settings, and the card that is saved beside its weights."""

from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, model_validator

LIVE_WEIGHTS = "live"


class Strict(BaseModel):
    """Settings that cannot change, and that refuse an unknown field."""

    model_config = ConfigDict(frozen=True, extra="forbid")


class Encoder(Strict):
    """A frozen pretrained encoder. Its vector is the mean state after each of `layers`."""

    name: str  # A model on Hugging Face, or a folder.
    layers: tuple[NonNegativeInt, ...] = Field(min_length=1)  # 0 is the embedding table.
    revision: str | None = None

    def identity(self) -> str:
        """A key for caches. A folder has no revision, so its files' sizes and dates are used."""
        files = [file.stat() for file in sorted(Path(self.name).glob("*"))]
        return repr((self, [(file.st_size, file.st_mtime) for file in files]))


class ReaderConfig(Strict):
    """How a model turns posts into vectors."""

    source_encoders: tuple[Encoder, ...] = Field(
        (Encoder(name="intfloat/e5-small-v2", layers=(7, 11)),), min_length=1
    )
    reply_encoders: tuple[Encoder, ...] = ()
    max_tokens: int = Field(96, ge=8, le=512)
    languages: tuple[str, ...] = ("en",)
    cues: dict[str, tuple[str, ...]]  # Saved with the weights, since those depend on them.


class NetworkConfig(Strict):
    """The sizes of our network."""

    k: int = Field(8, ge=1, le=256)  # Posts in a window. The source counts as one.
    width: int = Field(32, ge=1, le=1024)
    heads: int = Field(2, ge=1)
    layers: int = Field(1, ge=1, le=12)

    @model_validator(mode="after")
    def _heads_divide_width(self) -> Self:
        if self.width % self.heads:
            raise ValueError("width must be a multiple of heads")
        return self

    def resized(self, k: int, width: int) -> Self:
        return self.model_copy(update={"k": k, "width": width})


class PaperConfig(NetworkConfig):
    """One of the paper's networks. The default sizes are the published ones."""

    temporal: Literal["gru", "transformer", "none"]
    top_down: bool
    width: int = Field(768, ge=1, le=1024)
    heads: int = Field(12, ge=1)
    layers: int = Field(6, ge=1, le=12)
    feed_forward: int = Field(600, ge=1, le=4096)
    dropout: float = Field(0.2, ge=0, lt=1)

    def resized(self, k: int, width: int) -> Self:
        sizes = {"k": k, "width": width, "feed_forward": self.feed_forward * width // self.width}
        return self.model_validate(self.model_dump() | sizes)


PRESETS = {
    "ttt-g-td": PaperConfig(temporal="gru", top_down=True),
    "ttt-g-bu": PaperConfig(temporal="gru", top_down=False),
    "ttt-t-td": PaperConfig(temporal="transformer", top_down=True),
    "ttt-t-bu": PaperConfig(temporal="transformer", top_down=False),
    "trans": PaperConfig(temporal="none", top_down=True),
}


class Weights(Strict):
    """One trained network. It is kept in NAME.safetensors."""

    name: str = Field(pattern=r"^[\w-]+$")
    events: tuple[str, ...]  # Those that it was trained or calibrated on.
    threads: int
    fire_at: float = Field(gt=0, le=1)  # The default threshold, chosen on those events.
    sha256: str = ""


class Card(Strict):
    """Describes a trained model. It is saved beside the weights, as card.json."""

    format_version: Literal[1] = 1
    reader: ReaderConfig
    network: NetworkConfig | PaperConfig
    source_width: int = Field(ge=1, le=65_536)
    post_width: int = Field(ge=1, le=65_536)
    weights: tuple[Weights, ...]  # The live ones come first.
    seed: int

    @model_validator(mode="after")
    def _every_event_is_held_out(self) -> Self:
        if not self.weights or self.weights[0].name != LIVE_WEIGHTS:
            raise ValueError("the first weights must be the live ones")
        for event in self.weights[0].events:
            self.weights_for(event)
        return self

    def weights_for(self, event: str | None) -> Weights:
        """The live weights, unless they saw `event`."""
        for weights in self.weights:
            if not event or event_key(event) not in map(event_key, weights.events):
                return weights
        raise ValueError(f"no weights leave out {event}")


def event_key(event: str) -> str:
    """One spelling for "Charlie Hebdo", "charliehebdo" and "charliehebdo-all-rnr-threads"."""
    name = event.casefold().removesuffix("-all-rnr-threads")
    return "".join(filter(str.isalnum, name))


def primary_language(tag: str) -> str:
    return tag.casefold().replace("_", "-").partition("-")[0]
