"""Options that several commands share. An option that is not given takes its setting's value."""

from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option


def _above_zero(value: float | None) -> float | None:
    if value is not None and not value > 0:
        raise BadParameter("it must be above 0")
    return value


Data = Annotated[
    list[str],
    Argument(
        metavar="PATH...",
        help="Files of posts (JSON Lines, CSV, X, Jetstream or Reddit; plain or compressed), "
        "- for standard input, a PHEME folder or archive, or 'pheme' to download that.",
    ),
]
Events = Annotated[
    list[str] | None, Option("--event", metavar="NAME", help="Only this event. May be repeated.")
]
Speed = Annotated[
    float | None,
    Option(metavar="X", callback=_above_zero, help="Play at X times real time."),
]
Json = Annotated[bool, Option("--json", help="Print only scores and alerts, one object a line.")]
Config = Annotated[
    Path | None, Option(envvar="TTT_CONFIG", help="A TOML file of settings. Default: ./ttt.toml.")
]
Model = Annotated[
    Path | None, Option(help="A folder that ttt train wrote. Default: the shipped model.")
]
Device = Annotated[str | None, Option(help="Where torch runs, such as cuda. Default: cpu.")]
Broker = Annotated[str | None, Option(metavar="HOST:PORT", help="Kafka. Default: 127.0.0.1:9092.")]
Redis = Annotated[str | None, Option(metavar="URL", help="Default: redis://127.0.0.1:6379/0.")]
Namespace = Annotated[
    str | None, Option(help="Prefix of the topics, the group and the Redis keys. Default: ttt.")
]
FireAt = Annotated[
    float | None, Option(help="Alert at this risk, from 0 to 1. Default: the model's.")
]
ClearBelow = Annotated[float | None, Option(help="Resolve an alert below this risk.")]
MaxWait = Annotated[
    float | None,
    Option(metavar="SECONDS", help="How long a reply may wait for a score. Default: 60."),
]
ExpireAfter = Annotated[
    float | None,
    Option(metavar="SECONDS", help="How long an idle thread is kept. Default: 30 days."),
]
DateOrder = Annotated[
    str | None, Option(metavar="day-first|month-first", help="How to read 01/02/2024.")
]
PagePort = Annotated[
    int | None,
    Option(min=0, max=65535, help="Serve the triage page until stopped. 0 takes a free port."),
]
Host = Annotated[str | None, Option(help="The address to listen on. Default: 127.0.0.1.")]
