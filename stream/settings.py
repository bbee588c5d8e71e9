"""The settings. A flag beats a TTT_* variable, which beats the TOML file."""

import base64
import binascii
import os
import tomllib
from pathlib import Path
from typing import Any, Literal, Self

import httpx
from pydantic import BaseModel, ConfigDict, Field, SecretStr, ValidationError, model_validator
from pydantic_settings import (
    BaseSettings,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
    SettingsError,
    TomlConfigSettingsSource,
)

from stream.messages import Name
from ttt_core.errors import TttError, explain

EXPIRE_AFTER = 30 * 86_400.0
DEFAULT_FILE = Path("ttt.toml")
JETSTREAM = "wss://jetstream2.us-east.bsky.network/subscribe"


class SinkSettings(BaseModel):
    """Where one sink is, and which format it takes. Only the operator's settings hold these."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    kind: Literal["webhook", "slack", "discord", "alertmanager"]
    url: SecretStr  # Whoever knows a chat service's address can post to it.
    secret: SecretStr | None = None

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        try:
            url = httpx.URL(self.url.get_secret_value())
        except httpx.InvalidURL:
            url = httpx.URL()
        if url.scheme not in ("http", "https") or not url.host:
            raise ValueError("url must begin with http:// or https://")
        if self.kind == "webhook" and not 24 <= len(self.key) <= 64:
            raise ValueError("a webhook's secret is whsec_ and then 24 to 64 bytes in base64")
        return self

    @property
    def key(self) -> bytes:
        """The key that signs a webhook's requests."""
        secret = self.secret.get_secret_value() if self.secret else ""
        try:
            return base64.b64decode(secret.removeprefix("whsec_") + "==")
        except binascii.Error:
            return b""


class Settings(BaseSettings):
    """Every setting of every command. docs/commands.md describes them."""

    model_config = SettingsConfigDict(
        env_prefix="TTT_",
        env_nested_delimiter="__",
        env_ignore_empty=True,
        extra="forbid",
        allow_inf_nan=False,
    )

    broker: str = "127.0.0.1:9092"
    kafka_tls: bool = False
    kafka_ca_file: Path | None = None
    kafka_cert_file: Path | None = None
    kafka_key_file: Path | None = None
    kafka_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = "PLAIN"
    kafka_username: str | None = None
    kafka_password: SecretStr = SecretStr("")
    redis: str = Field("redis://127.0.0.1:6379/0", repr=False)
    namespace: str = Field("ttt", pattern=r"^[A-Za-z0-9_-]{1,100}$")
    partitions: int = Field(8, ge=1)

    model: Path | None = None
    device: str = "cpu"
    exact: bool = False
    max_wait: float = Field(60, gt=0, le=86_400)
    fire_at: float | None = Field(None, gt=0, le=1)
    clear_below: float | None = Field(None, ge=0, lt=1)
    expire_after: float = Field(EXPIRE_AFTER, gt=0, le=3650 * 86_400)

    sinks: dict[Name, SinkSettings] = {}
    host: str = "127.0.0.1"
    token: SecretStr | None = Field(None, min_length=16)
    page_url: str | None = Field(None, pattern=r"^https?://[^\s<>|#]+$")
    desk_file: Path = Path("ttt-desk.jsonl")

    jetstream: str = Field(JETSTREAM, pattern=r"^wss?://")
    appview: str = Field("https://public.api.bsky.app", pattern=r"^https?://")
    backfill_rate: float = Field(4, ge=0)
    idle_timeout: float = Field(30, gt=0)
    date_order: Literal["day-first", "month-first"] | None = None
    pheme_url: str = "https://ndownloader.figshare.com/files/11767817"

    @model_validator(mode="after")
    def _agree(self) -> Self:
        if self.fire_at and self.clear_below and self.clear_below >= self.fire_at:
            raise ValueError(f"clear_below is not under fire_at ({self.fire_at})")
        if self.expire_after <= self.max_wait:
            raise ValueError(f"expire_after is not above max_wait ({self.max_wait:g})")
        return self


def load_settings(config: str | os.PathLike[str] | None = None, **flags: Any) -> Settings:
    """Combine the three sources of settings. A flag that is None counts as not given."""
    file = Path(name) if (name := config or os.environ.get("TTT_CONFIG")) else None
    if file and not file.is_file():
        raise TttError(f"The settings file {file} does not exist. Check its path.")

    class Layered(Settings):
        @classmethod
        def settings_customise_sources(  # type: ignore[override]
            cls, settings_cls: type[BaseSettings], **sources: PydanticBaseSettingsSource
        ) -> tuple[PydanticBaseSettingsSource, ...]:
            toml = TomlConfigSettingsSource(settings_cls, file or DEFAULT_FILE)
            return sources["init_settings"], sources["env_settings"], toml

    try:
        return Layered(**{name: value for name, value in flags.items() if value is not None})
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise TttError(f"{file or DEFAULT_FILE} is not valid TOML: {error}. Correct it.") from None
    except SettingsError as error:
        raise TttError(f"A TTT_* variable is not JSON: {error}. Correct it.") from None
    except ValidationError as error:
        raise TttError(
            f"A setting is wrong: {explain(error)}. "
            "Correct the option, the TTT_* variable or the settings file."
        ) from None
