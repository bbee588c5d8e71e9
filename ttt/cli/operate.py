"""ttt erase, ttt rebuild and ttt dead-letters."""

import sys
from typing import Annotated

from typer import Argument, BadParameter, Option, Typer

from ttt.cli import options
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
    from stream.kafka.broker import open_broker
    from stream.messages import CONTENT, InvalidMessage, validate
    from stream.settings import load_settings
    from ttt.cli import display

    requests = [{"type": "delete", "id": post} for post in posts or ()]
    requests += [{"type": "delete_author", "author_id": author} for author in authors or ()]
    try:
        deletes = [validate(request, CONTENT) for request in requests]
    except InvalidMessage as error:
        raise BadParameter(str(error)) from None
    if not deletes:
        raise BadParameter("give --post or --author")
    settings = load_settings(config, broker=broker, namespace=namespace)
    with open_broker(settings) as kafka:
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
    from stream.settings import load_settings
    from stream.worker.connections import open_connections
    from ttt.cli import display, loading, process

    settings = load_settings(
        config, broker=broker, redis=redis, namespace=namespace, model=model, device=device
    )
    process.start_logging()
    with open_connections(settings) as connections:
        decisions = connections.decisions
        detector, alerter = loading.load_stages(settings, decisions, deliver=True)

        from stream.worker.service import rebuild_state

        rebuild_state(connections, detector, alerter)
        display.out.print(
            f"Redis is up to date. Subscriptions: {len(decisions.subscriptions):,}. "
            f"Verdicts: {len(decisions.verdicts):,}."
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
    """Show each dead letter, with where it is on Kafka and why it was set aside."""
    from stream.kafka import dead_letters
    from stream.kafka.broker import open_broker
    from stream.settings import load_settings
    from ttt.cli import display
    from ttt.terminal import printable

    if originals and sys.stdout.isatty():
        raise BadParameter("--originals writes raw bytes: send them to a file")
    settings = load_settings(config, broker=broker, namespace=namespace)
    with open_broker(settings) as kafka:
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
    from stream.kafka import dead_letters
    from stream.kafka.broker import open_broker
    from stream.settings import load_settings
    from ttt.cli import display

    settings = load_settings(config, broker=broker, namespace=namespace)
    with open_broker(settings) as kafka:
        letters = [found for found in dead_letters.letters(kafka) if not ids or found.id in ids]
        if unknown := set(ids or ()) - {letter.id for letter in letters}:
            raise TttError(f"There is no dead letter {min(unknown)}. See ttt dead-letters list.")
        sent = kafka.publish(dead_letters.originals(kafka, letters))
    expired = f" Kafka no longer holds the other {len(letters) - sent:,}." * (sent < len(letters))
    display.out.print(f"Sent {sent:,} again.{expired}")
