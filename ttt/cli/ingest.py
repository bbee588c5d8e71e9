"""ttt ingest."""

from contextlib import ExitStack
from typing import TYPE_CHECKING, Annotated

from typer import BadParameter, Option, Typer

from ttt.cli import options

if TYPE_CHECKING:
    from stream.settings import Settings

app = Typer(help="Follow a live source of posts.", no_args_is_help=True)


@app.command()
def bluesky(
    watch: Annotated[
        list[str] | None,
        Option(
            metavar="WORDS",
            help="Score threads with this word or phrase here, with no Kafka or Redis. "
            "May be repeated.",
        ),
    ] = None,
    port: Annotated[
        int | None,
        Option(min=0, max=65535, help="Serve health and metrics; with --watch, the page too."),
    ] = None,
    json: options.Json = False,
    jetstream: Annotated[
        str | None, Option(metavar="URL", help="A version 1 or 2 endpoint, with its path.")
    ] = None,
    appview: Annotated[str | None, Option(metavar="URL", help="For backfill.")] = None,
    broker: options.Broker = None,
    redis: options.Redis = None,
    namespace: options.Namespace = None,
    fire_at: options.FireAt = None,
    config: options.Config = None,
) -> None:
    """Send the subscribed threads of Bluesky's firehose to the workers, until stopped."""
    from stream.settings import load_settings
    from ttt.cli import process

    if watch and (broker or redis):
        raise BadParameter("--watch needs no Kafka or Redis; with them, use ttt subscribe add")
    settings = load_settings(
        config,
        jetstream=jetstream,
        appview=appview,
        broker=broker,
        redis=redis,
        namespace=namespace,
        fire_at=fire_at,
    )
    process.start_logging()
    if watch:
        words = [word for listed in watch for word in listed.split(",") if word.strip()]
        _score_here(settings, words or watch, port, json)
    else:
        _send_to_workers(settings, port)


def _score_here(settings: "Settings", words: list[str], port: int | None, json: bool) -> None:
    from stream.sources.bluesky.source import Bluesky
    from stream.sources.ingest import Ingest
    from ttt.cli import display, process
    from ttt.cli.session import embedded_decisions, open_session

    decisions = embedded_decisions(settings, port, words)
    with open_session(settings, decisions, json, port, deliver=True) as session:
        display.note(f"Watching Bluesky for {', '.join(words)}. {display.MEANING}")
        stages = session.pipeline.stages
        ingest = Ingest(Bluesky(settings), decisions, stages.store, settings.expire_after)
        with stages.detector.read_ahead:
            ingest.run(session.add_live, process.stop_on_signal())
        session.report()


def _send_to_workers(settings: "Settings", port: int | None) -> None:
    from stream.sources.bluesky.source import Bluesky
    from stream.sources.ingest import Ingest
    from stream.web import health, server
    from stream.worker.connections import open_connections
    from ttt.cli import display, process

    with open_connections(settings) as connections, ExitStack() as held:
        source = Bluesky(settings)
        ingest = Ingest(source, connections.decisions, connections.store, settings.expire_after)

        def check() -> str | None:
            connections.update_gauges()
            return None if source.is_connected else "Jetstream is unreachable"

        if port is not None:
            listener = held.enter_context(server.listen(settings.host, port))
            held.enter_context(server.serving(health.health_app(check), listener))
        if not connections.decisions.subscriptions:
            display.note("Nothing is sent on until someone subscribes: see ttt subscribe add.")
        ingest.run(connections.broker.send, process.stop_on_signal())
