"""ttt worker, ttt serve and ttt watch."""

from contextlib import ExitStack
from typing import Annotated

from typer import Option

from ttt.cli import options


def worker(
    broker: options.Broker = None,
    redis: options.Redis = None,
    namespace: options.Namespace = None,
    model: options.Model = None,
    device: options.Device = None,
    fire_at: options.FireAt = None,
    clear_below: options.ClearBelow = None,
    max_wait: options.MaxWait = None,
    expire_after: options.ExpireAfter = None,
    port: Annotated[
        int | None, Option(min=0, max=65535, help="Serve /healthz, /readyz and /metrics.")
    ] = None,
    host: options.Host = None,
    config: options.Config = None,
) -> None:
    """Turn posts on Kafka into scores and alerts. Run several to share the work."""
    from stream.settings import load_settings
    from stream.web import server
    from stream.worker.connections import open_connections
    from ttt.cli import loading, process

    settings = load_settings(
        config,
        broker=broker,
        redis=redis,
        namespace=namespace,
        model=model,
        device=device,
        fire_at=fire_at,
        clear_below=clear_below,
        max_wait=max_wait,
        expire_after=expire_after,
        host=host,
    )
    with open_connections(settings) as connections, ExitStack() as held:
        listener = None if port is None else held.enter_context(server.listen(settings.host, port))
        detector, alerter = loading.load_stages(settings, connections.decisions, deliver=True)
        process.start_logging()

        from stream.worker.service import run_worker

        run_worker(connections, detector, alerter, listener)


def serve(
    port: Annotated[int, Option(min=0, max=65535)] = 8000,
    host: options.Host = None,
    broker: options.Broker = None,
    redis: options.Redis = None,
    namespace: options.Namespace = None,
    config: options.Config = None,
) -> None:
    """Serve the triage page and the API for what the workers have scored, until stopped."""
    from stream.settings import load_settings
    from stream.web import guard, server
    from stream.web.queries import Queries
    from stream.worker.connections import open_connections
    from ttt.cli import display, process

    settings = load_settings(config, host=host, broker=broker, redis=redis, namespace=namespace)
    guard.check_exposure(settings)
    with server.listen(settings.host, port) as listener, open_connections(settings) as connections:
        process.start_logging()
        queries = Queries(connections.store, connections.decisions)
        app = server.page_app(queries, settings, connections.update_gauges)
        stop = process.stop_on_signal()
        with server.serving(app, listener) as address:
            display.note(f"The triage page is at {address}")
            stop.wait()


def watch(
    broker: options.Broker = None,
    namespace: options.Namespace = None,
    from_start: Annotated[
        bool, Option("--from-start", help="Begin with the oldest message that Kafka holds.")
    ] = False,
    alerts: Annotated[bool, Option("--alerts", help="Leave out the scores.")] = False,
    json: options.Json = False,
    config: options.Config = None,
) -> None:
    """Follow scores and alerts on Kafka, until Ctrl-C."""
    from stream.kafka.broker import open_broker
    from stream.messages import RESULTS, InvalidMessage, decode
    from stream.settings import load_settings
    from ttt.cli import display

    settings = load_settings(config, broker=broker, namespace=namespace)
    with open_broker(settings) as kafka:
        topics = [kafka.alerts] if alerts else [kafka.risks, kafka.alerts]
        with kafka.follow(topics, from_start) as records:
            if not json:
                display.note(f"Watching {' and '.join(t.name for t in topics)}. {display.MEANING}")
            for record in records:
                try:
                    output = decode(record.value, RESULTS)
                except InvalidMessage as error:
                    display.note(f"Skipped offset {record.offset}: {error}")
                    continue
                if output.type == "ended":
                    continue
                if json:
                    display.print_json([output])
                else:
                    display.print_line(output)
