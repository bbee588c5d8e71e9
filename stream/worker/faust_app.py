"""Configures Faust for a worker."""

import asyncio
from typing import Any

import faust
import mode

from stream.kafka.broker import Broker
from stream.worker.aiokafka_internals import shorten_long_polls
from stream.worker.faust_internals import bundle_records

MAX_FETCH = 2048  # Records.


def faust_app(broker: Broker) -> faust.App:
    shorten_long_polls()
    app = faust.App(
        broker.group,
        broker=[f"kafka://{server}" for server in broker.servers],
        broker_credentials=_credentials(broker.security),
        loop=asyncio.get_running_loop(),
        # Any other supervisor restarts a failed agent past the events that it had not processed.
        agent_supervisor=mode.CrashingSupervisor,
        broker_session_timeout=6,  # A dead worker's partitions move on after this many seconds.
        broker_heartbeat_interval=1,
        broker_commit_interval=1,
        broker_max_poll_records=MAX_FETCH,
        stream_wait_empty=False,  # Our checkpoints make it safe to hand over in mid-batch.
        table_standby_replicas=0,
        topic_allow_declare=False,
        topic_disable_leader=True,
        web_enabled=False,
    )
    bundle_records(app)
    return app


def _credentials(security: dict[str, Any]) -> Any:
    if "sasl_mechanism" in security:
        return faust.SASLCredentials(
            username=security["sasl_plain_username"],
            password=security["sasl_plain_password"],
            mechanism=security["sasl_mechanism"],
            ssl_context=security.get("ssl_context"),
        )
    return faust.SSLCredentials(security["ssl_context"]) if "ssl_context" in security else None
