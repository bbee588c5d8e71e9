"""ttt worker and ttt watch."""

import logging
from contextlib import closing
from functools import partial
from typing import Annotated

from typer import Option

from ttt_cli import options


def worker(
    broker: options.Broker = None,
    redis: options.Redis = None,
    namespace: options.Namespace = None,
    model: options.Model = None,
    device: options.Device = None,
    fire_at: options.FireAt = None,
    clear_below: options.ClearBelow = None,
    max_wait: options.MaxWait = None,
    config: options.Config = None,
) -> None:
    """Turn posts on Kafka into scores and alerts. Run several to share the work."""
    from stream.broker import Broker
    from stream.redis_store import RedisStore, connect
    from stream.settings import load_settings
    from stream.worker.agent import run_worker
    from stream.worker.stages import AlerterStage, DetectorStage
    from ttt_cli import wiring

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
    )
    client = connect(settings.redis, settings.namespace)
    with closing(Broker(settings)) as kafka:
        detector, alerter = wiring.build_stages(settings)
        logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
        logging.getLogger("stream").setLevel(logging.INFO)
        stages = DetectorStage(detector, kafka), AlerterStage(alerter, kafka)
        run_worker(stages, kafka, partial(RedisStore, client, settings.namespace))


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
    from stream.broker import Broker
    from stream.messages import RESULTS, InvalidMessage, decode
    from stream.settings import load_settings
    from ttt_cli import display

    settings = load_settings(config, broker=broker, namespace=namespace)
    with closing(Broker(settings)) as kafka, kafka.explaining_failures():
        topics = [kafka.alerts] if alerts else [kafka.scores, kafka.alerts]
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
