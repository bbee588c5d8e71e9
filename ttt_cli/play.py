"""ttt demo and ttt replay."""

import sys
import time
from contextlib import closing
from importlib.resources import files
from typing import TYPE_CHECKING, Annotated

from typer import BadParameter, Option

from ttt_cli import options

if TYPE_CHECKING:
    from replay.recording import Recording
    from stream.settings import Settings

DEMO_SPEED = 300.0


def demo(
    speed: options.Speed = None,
    json: options.Json = False,
    model: options.Model = None,
    config: options.Config = None,
) -> None:
    """Play a small fictional news story through the real model. Needs no server or data set."""
    from stream.settings import load_settings
    from ttt_cli import display, wiring

    settings = load_settings(config, model=model)
    if not json:
        display.out.print(
            "A fire in Skerrowmouth harbour. The town and every post are model-written fiction.\n",
            style="bold",
            soft_wrap=True,
        )
        speed = speed or (DEMO_SPEED if sys.stdout.isatty() else None)
    story = wiring.open_recording(str(files("replay") / "story.jsonl"), None, settings, json)
    _play_embedded(story, speed, settings, json)


def replay(
    data: options.Data,
    events: options.Events = None,
    speed: options.Speed = None,
    json: options.Json = False,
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
    config: options.Config = None,
) -> None:
    """Play recorded threads in time order, and score them here or through Kafka."""
    from stream.settings import load_settings
    from ttt_cli import wiring

    scoring = {
        "model": model,
        "device": device,
        "fire_at": fire_at,
        "clear_below": clear_below,
        "max_wait": max_wait,
    }
    if broker and any(value is not None for value in scoring.values()):
        raise BadParameter("with --broker the workers score: give scoring options to ttt worker")
    settings = load_settings(config, broker=broker, namespace=namespace, **scoring)
    recording = wiring.open_recording(data, events, settings, json)
    # Only the flag sends posts away. A broker in the settings is there for the workers.
    (_play_into_kafka if broker else _play_embedded)(recording, speed, settings, json)


def _play_embedded(
    recording: "Recording", speed: float | None, settings: "Settings", json: bool
) -> None:
    from replay.player import Player
    from replay.summary import Summary
    from stream.embedded import Pipeline
    from stream.messages import Alert
    from ttt_cli import display, wiring

    pipeline = Pipeline(*wiring.build_stages(settings, json))
    summary, began = Summary(), time.monotonic()
    with display.progress("Replaying", json) as advance:
        for batch in Player(recording.messages, speed):
            outputs = pipeline.process(batch)
            if json:
                display.print_json(outputs)
                continue
            summary.add(batch, outputs)
            for output in outputs:
                if isinstance(output, Alert):
                    display.print_line(output)
            advance(summary.posts, len(recording.messages))
    if not json:
        display.print_summary(summary, time.monotonic() - began)


def _play_into_kafka(
    recording: "Recording", speed: float | None, settings: "Settings", json: bool
) -> None:
    from replay.player import Player
    from stream.broker import Broker
    from stream.messages import Delete, Post
    from ttt_cli import display

    player, sent = Player(recording.messages, speed), 0
    with closing(Broker(settings)) as broker, broker.explaining_failures():
        try:
            with display.progress("Producing", json) as advance:
                for batch in player:
                    broker.send(batch)
                    sent += sum(isinstance(message, Post | Delete) for message in batch)
                    advance(sent, len(recording.messages))
        except KeyboardInterrupt:
            broker.send([player.flush])  # or the open windows would wait for ever
            raise
    if not json:
        display.out.print(
            f"Sent {sent:,} posts to {broker.posts.name}. ttt worker scores them, "
            "and ttt watch --from-start shows the results.",
            soft_wrap=True,
        )
