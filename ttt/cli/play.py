"""ttt demo and ttt replay."""

import sys
from importlib.resources import files
from typing import TYPE_CHECKING, Annotated

from typer import BadParameter, Option

from ttt.cli import options

if TYPE_CHECKING:
    from replay.recording import Recording
    from stream.settings import Settings

DEMO_SPEED = 300.0


def demo(
    port: options.PagePort = None,
    speed: options.Speed = None,
    json: options.Json = False,
    model: options.Model = None,
    config: options.Config = None,
) -> None:
    """Play a small fictional news story through the real model. Needs no server or data set."""
    from stream.settings import load_settings
    from ttt.cli import display, loading
    from ttt.cli.session import embedded_decisions, open_session

    settings = load_settings(config, model=model)
    if not json:
        display.out.print(
            "A fire in Skerrowmouth harbour. The town and every post are model-written fiction.\n",
            style="bold",
            soft_wrap=True,
        )
        speed = speed or (DEMO_SPEED if sys.stdout.isatty() else None)
    story = loading.load_recording([str(files("replay") / "story.jsonl")], None, settings, json)
    decisions = embedded_decisions(settings, port=None)  # The demo never touches the desk file.
    with open_session(settings, decisions, json, port, deliver=False) as session:
        session.replay(story, speed)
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
    from ttt.cli import display, loading
    from ttt.cli.session import embedded_decisions, open_session
    from ttt.reading import note_expired_threads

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
    recording = loading.load_recording(data, events, settings, json)
    note_expired_threads(recording, settings, display.note)
    # Only the flag sends posts to Kafka. A broker in the settings is there for the workers.
    if broker:
        _play_into_kafka(recording, speed, settings, json)
    else:
        decisions = embedded_decisions(settings, port)
        with open_session(settings, decisions, json, port, deliver) as session:
            session.replay(recording, speed)


def _play_into_kafka(
    recording: "Recording", speed: float | None, settings: "Settings", json: bool
) -> None:
    from replay.player import Player
    from stream.kafka.broker import open_broker
    from stream.messages import Content
    from ttt.cli import display

    player, sent, total = Player(recording, speed), 0, len(recording)
    with open_broker(settings) as broker:
        try:
            with display.progress("Producing", json) as advance:
                for batch in player:
                    broker.send(batch)
                    sent += sum(isinstance(message, Content) for message in batch)
                    advance(sent, total)
        except KeyboardInterrupt:
            broker.send([player.flush])  # Otherwise the open windows would wait for ever.
            raise
    if not json:
        display.out.print(
            f"Sent {sent:,} posts to {broker.posts.name}. ttt worker scores them, "
            "and ttt watch --from-start shows the results.",
            soft_wrap=True,
        )
