"""/healthz, /readyz and /metrics. They hold no one's text, and need no token."""

from collections.abc import Callable

from fastapi import FastAPI, Response
from kafka.errors import KafkaError
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from redis import RedisError

from stream.metrics import REGISTRY

PROBES = "/healthz", "/readyz", "/metrics"

# A check brings the gauges up to date. It returns why the process is not ready, or None if it is.
Check = Callable[[], str | None]


def health_app(check: Check) -> FastAPI:
    # FastAPI's own documentation pages would load scripts from a CDN.
    app = FastAPI(title="ttt", version="1", docs_url=None, redoc_url=None)

    def trouble() -> str | None:
        try:
            return check()
        except (KafkaError, RedisError) as error:
            return (
                "Kafka is unreachable" if isinstance(error, KafkaError) else "Redis is unreachable"
            )

    @app.get("/healthz")
    async def alive() -> Response:
        return Response("ok\n", media_type="text/plain")

    @app.get("/readyz")
    def ready() -> Response:
        reason = trouble()
        return Response(f"{reason or 'ok'}\n", 503 if reason else 200, media_type="text/plain")

    @app.get("/metrics")
    def metrics() -> Response:
        trouble()
        return Response(generate_latest(REGISTRY), media_type=CONTENT_TYPE_LATEST)

    return app
