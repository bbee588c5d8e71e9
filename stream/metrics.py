"""What /metrics reports. docs/operations.md describes each of them."""

from functools import partial

import prometheus_client as prometheus

# The default registry is left alone, because it belongs to any program that imports ttt.
REGISTRY = prometheus.CollectorRegistry()
for collector in (
    prometheus.ProcessCollector,
    prometheus.PlatformCollector,
    prometheus.GCCollector,
):
    collector(registry=REGISTRY)

Counter = partial(prometheus.Counter, registry=REGISTRY)
Gauge = partial(prometheus.Gauge, registry=REGISTRY)
Histogram = partial(prometheus.Histogram, registry=REGISTRY)

CONSUMED = Counter("ttt_consumed", "Messages that a stage has applied", ["stage"])
DROPPED = Counter("ttt_dropped", "Messages that changed nothing, by reason", ["reason"])
ALERTS = Counter("ttt_alerts", "Alerts that fired or resolved", ["state"])
LAG = Gauge("ttt_lag_messages", "Messages on Kafka still to be applied", ["stage"])
LATENCY = Histogram(
    "ttt_latency_seconds",
    "From a message reaching Kafka to its results being confirmed",
    ["stage"],
    buckets=(0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60, 600),
)
RETRIES = Counter("ttt_retries", "Times that Kafka or Redis was unreachable")
REBUILDS = Counter("ttt_state_losses", "Times that a partition's state was missing from Redis")
DELIVERIES = Counter("ttt_deliveries", "Attempts to deliver, by outcome", ["sink", "outcome"])
UNDELIVERED = Gauge("ttt_undelivered", "Alerts that wait for a sink", ["sink"])
SILENCE = Gauge("ttt_source_silence_seconds", "Since the last post or firehose event", ["source"])
