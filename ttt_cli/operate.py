"""ttt erase, ttt rebuild and ttt dead-letters."""

import sys
from contextlib import closing
from typing import Annotated

from typer import Argument, BadParameter, Option, Typer

from ttt_cli import options
from ttt_core.errors import TttError

dead_letters = Typer(help="Messages that workers set aside.", no_args_is_help=True)


def erase(
    posts: Annotated[
        list[str] | None, Option("--post", metavar="ID", help="May be repeated.")
    ] = None,
    authors: Annotated[
        list[str] | None, Option("--author", metavar="ID", help="All their posts. May be repeated.")
    ] = None,
    broker: options.Broker = None,
    namespace: options.Namespace = None,
    config: options.Config = None,
) -> None:
    """Have the workers erase posts from Redis and the page, and score as if they never came."""
    from stream.broker import Broker
    from stream.messages import CONTENT, InvalidMessage, validate
    from stream.settings import load_settings
    from ttt_cli import display

    requests = [{"type": "delete", "id": post} for post in posts or ()]
    requests += [{"type": "delete_author", "author_id": author} for author in authors or ()]
    try:
        deletes = [validate(request, CONTENT) for request in requests]
    except InvalidMessage as error:
        raise BadParameter(str(error)) from None
    if not deletes:
        raise BadParameter("give --post or --author")
    settings = load_settings(config, broker=broker, namespace=namespace)
    with closing(Broker(settings)) as kafka, kafka.explaining_failures():
        kafka.send(deletes)
    display.out.print(
        "Sent. Workers erase as they reach it. Kafka keeps its copies until its retention ends.",
        soft_wrap=True,
    )


def rebuild(
    broker: options.Broker = None,
    redis: options.Redis = None,
    namespace: options.Namespace = None,
    model: options.Model = None,
    device: options.Device = None,
    config: options.Config = None,
) -> None:
    """Bring Redis up to date from Kafka after it has lost data. Workers may run meanwhile."""
    from functools import partial
    from threading import Event

    from stream.cluster import open_cluster
    from stream.patience import insist
    from stream.settings import load_settings
    from stream.worker.partitions import Partitions
    from stream.worker.stages import AlerterStage, DetectorStage
    from ttt_cli import display, wiring

    settings = load_settings(
        config, broker=broker, redis=redis, namespace=namespace, model=model, device=device
    )
    wiring.start_logging()
    with open_cluster(settings) as cluster:
        kafka = cluster.broker
        detector, alerter = wiring.build_stages(settings, cluster.desk, deliver=True)
        for stage in (DetectorStage(detector, kafka), AlerterStage(alerter, kafka)):
            ends = dict(enumerate(kafka.ends(stage.topic)))
            insist(partial(Partitions(stage, cluster.store, kafka).catch_up, ends), Event())
        display.out.print(
            f"Redis is up to date. Subscriptions: {len(cluster.desk.subscriptions):,}. "
            f"Verdicts: {len(cluster.desk.verdicts):,}."
        )


@dead_letters.command("list")
def list_letters(
    json: Annotated[bool, Option("--json", help="One letter a line.")] = False,
    originals: Annotated[
        bool, Option("--originals", help="The messages themselves, to correct and replay.")
    ] = False,
    broker: options.Broker = None,
    namespace: options.Namespace = None,
    config: options.Config = None,
) -> None:
    """Show each with its place and its reason."""
    from stream import dead_letters
    from stream.broker import Broker
    from stream.settings import load_settings
    from ttt_cli import display
    from ttt_cli.terminal import printable

    if originals and sys.stdout.isatty():
        raise BadParameter("--originals writes raw bytes: send them to a file")
    settings = load_settings(config, broker=broker, namespace=namespace)
    with closing(Broker(settings)) as kafka, kafka.explaining_failures():
        letters = dead_letters.letters(kafka)
        if originals:
            for message in dead_letters.originals(kafka, letters):
                sys.stdout.buffer.write(b" ".join(message.value.splitlines()) + b"\n")
        elif json:
            display.print_json(letters)
        else:
            for letter in letters:
                line = f"{letter.id} {letter.reason}: {printable(letter.excerpt, 100)}"
                display.out.print(printable(line), soft_wrap=True)


@dead_letters.command()
def resend(
    ids: Annotated[list[str] | None, Argument(help="As the list shows them. Default: all.")] = None,
    broker: options.Broker = None,
    namespace: options.Namespace = None,
    config: options.Config = None,
) -> None:
    """Send the original messages again. One that has since been applied changes nothing."""
    from stream import dead_letters
    from stream.broker import Broker
    from stream.settings import load_settings
    from ttt_cli import display

    settings = load_settings(config, broker=broker, namespace=namespace)
    with closing(Broker(settings)) as kafka, kafka.explaining_failures():
        letters = [found for found in dead_letters.letters(kafka) if not ids or found.id in ids]
        if unknown := set(ids or ()) - {letter.id for letter in letters}:
            raise TttError(f"There is no dead letter {min(unknown)}. See ttt dead-letters list.")
        sent = kafka.publish(dead_letters.originals(kafka, letters))
    expired = f" Kafka no longer holds the other {len(letters) - sent:,}." * (sent < len(letters))
    display.out.print(f"Sent {sent:,} again.{expired}")
