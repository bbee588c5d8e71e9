"""Settings come from flags, then TTT_* variables, then a TOML file."""

import tomllib
from pathlib import Path
from typing import Any

from pydantic import Field, ValidationError
from pydantic_settings import (
    BaseSettings,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
    TomlConfigSettingsSource,
)

from stream.alerter import Subscription
from ttt_core.errors import TttError, explain

DEFAULT_FILE = Path("ttt.toml")


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="TTT_", env_ignore_empty=True, extra="forbid", allow_inf_nan=False
    )

    broker: str = "127.0.0.1:9092"
    redis: str = Field("redis://127.0.0.1:6379/0", repr=False)
    namespace: str = Field("ttt", pattern=r"^[A-Za-z0-9_-]{1,100}$")
    partitions: int = Field(8, ge=1)
    model: Path | None = None
    device: str = "cpu"
    max_wait: float = Field(60, gt=0, le=86_400)
    fire_at: float | None = Field(None, gt=0, le=1)
    clear_below: float | None = Field(None, ge=0, lt=1)
    pheme_url: str = "https://ndownloader.figshare.com/files/11767817"

    def subscription(self) -> Subscription:
        if self.fire_at and self.clear_below and self.clear_below >= self.fire_at:
            raise TttError(f"clear_below is not under fire_at ({self.fire_at}). Lower it.")
        return Subscription(self.fire_at, self.clear_below)


def load_settings(file: Path | None = None, **flags: Any) -> Settings:
    """A flag that is None was not given."""
    if file and not file.is_file():
        raise TttError(f"The settings file {file} does not exist. Check --config.")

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
    except ValidationError as error:
        raise TttError(
            f"A setting is wrong: {explain(error)}. "
            "Correct the flag, the TTT_* variable or the settings file."
        ) from None
