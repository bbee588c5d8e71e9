"""ttt demo and ttt replay."""

import sys
from contextlib import closing
from importlib.resources import files
from typing import TYPE_CHECKING, Annotated

from typer import BadParameter, Option

from ttt_cli import options

if TYPE_CHECKING:
    from replay.recording import Recording
    from stream.settings import Settings
    from ttt_cli.session import Session

DEMO_SPEED = 300.0


def demo(
    port: options.PagePort = None,
    speed: options.Speed = None,
    json: options.Json = False,
    model: options.Model = None,
    config: options.Config = None,
) -> None:
    """Play a small fictional news story through the real model. Needs no server or data set."""
    from stream.desk.desk import Desk
    from stream.settings import load_settings
    from ttt_cli import display, wiring
    from ttt_cli.session import open_session

    settings = load_settings(config, model=model)
    if not json:
        display.out.print(
            "A fire in Skerrowmouth harbour. The town and every post are model-written fiction.\n",
            style="bold",
            soft_wrap=True,
        )
        speed = speed or (DEMO_SPEED if sys.stdout.isatty() else None)
    story = wiring.open_recording([str(files("replay") / "story.jsonl")], None, settings, json)
    with open_session(settings, Desk(settings.built_in()), json, port, deliver=False) as session:
        _play_embedded(story, speed, session)
    if port is None and not json:
        display.out.print(
            f"\nFor the triage page, run {sys.argv[0]} demo --port 8000 and open "
            "http://127.0.0.1:8000/",
            soft_wrap=True,
        )


def replay(
    data: options.Data,
    events: options.Events = None,
    speed: options.Speed = None,
    json: options.Json = False,
    port: options.PagePort = None,
    deliver: Annotated[
        bool, Option("--deliver", help="Send alerts to the sinks in the settings.")
    ] = False,
    broker: Annotated[
        str | None,
        Option(metavar="HOST:PORT", help="Produce the posts to this Kafka, for workers to score."),
    ] = None,
    namespace: options.Namespace = None,
    model: options.Model = None,
    device: options.Device = None,
    fire_at: options.FireAt = None,
    clear_below: options.ClearBelow = None,
    max_wait: options.MaxWait = None,
    expire_after: options.ExpireAfter = None,
    date_order: options.DateOrder = None,
    config: options.Config = None,
) -> None:
    """Play recorded threads in time order, and score them here or through Kafka."""
    from stream.settings import load_settings
    from ttt_cli import wiring
    from ttt_cli.session import open_desk, open_session

    scoring = {
        "model": model,
        "device": device,
        "fire_at": fire_at,
        "clear_below": clear_below,
        "max_wait": max_wait,
        "expire_after": expire_after,
    }
    if broker and (deliver or any(value is not None for value in [port, *scoring.values()])):
        raise BadParameter("with --broker, give such options to ttt worker and ttt serve")
    settings = load_settings(
        config, broker=broker, namespace=namespace, date_order=date_order, **scoring
    )
    recording = wiring.open_recording(data, events, settings, json)
    # Only the flag sends posts away. A broker in the settings is there for the workers.
    if broker:
        _play_into_kafka(recording, speed, settings, json)
    else:
        with open_session(settings, open_desk(settings, port), json, port, deliver) as session:
            _play_embedded(recording, speed, session)


def _play_embedded(recording: "Recording", speed: float | None, session: "Session") -> None:
    from replay.player import Player
    from ttt_cli import display

    total = len(recording)
    with display.progress("Replaying", session.json) as advance:
        for batch in Player(recording, speed, session.pipeline.read_ahead):
            session.process(batch)
            advance(session.summary.posts, total)
    session.report()
    if session.address:
        session.keep_serving()


def _play_into_kafka(
    recording: "Recording", speed: float | None, settings: "Settings", json: bool
) -> None:
    from replay.player import Player
    from stream.broker import Broker
    from stream.messages import Content
    from ttt_cli import display

    player, sent, total = Player(recording, speed), 0, len(recording)
    with closing(Broker(settings)) as broker, broker.explaining_failures():
        try:
            with display.progress("Producing", json) as advance:
                for batch in player:
                    broker.send(batch)
                    sent += sum(isinstance(message, Content) for message in batch)
                    advance(sent, total)
        except KeyboardInterrupt:
            broker.send([player.flush])  # or the open windows would wait for ever
            raise
    if not json:
        display.out.print(
            f"Sent {sent:,} posts to {broker.posts.name}. ttt worker scores them, "
            "and ttt watch --from-start shows the results.",
            soft_wrap=True,
        )
