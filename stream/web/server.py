"""Puts the page together, and serves an application beside whatever else the process does."""

import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Thread

import uvicorn
from fastapi import Depends, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles
from kafka.errors import KafkaError
from redis import RedisError

from stream.settings import Settings
from stream.web.api import api
from stream.web.guard import Guard
from stream.web.health import Check, health_app
from stream.web.queries import Queries
from ttt_core.errors import TttError, explain

PAGE = Path(__file__).parent / "page"


def page_app(queries: Queries, settings: Settings, check: Check = lambda: None) -> FastAPI:
    app = health_app(check)
    app.middleware("http")(Guard(settings))
    described = [Depends(HTTPBearer(auto_error=False))] if settings.token else []
    app.include_router(api(queries, settings), dependencies=described)
    app.mount("/", StaticFiles(directory=PAGE, html=True))

    @app.exception_handler(RequestValidationError)
    def invalid(request: Request, error: RequestValidationError) -> JSONResponse:
        return JSONResponse(
            {"detail": explain(error).replace("body.", "").removeprefix("body: ")}, 422
        )

    @app.exception_handler(KafkaError)
    @app.exception_handler(RedisError)
    @app.exception_handler(TttError)
    def unavailable(request: Request, error: Exception) -> JSONResponse:
        cause = (
            str(error)
            if isinstance(error, TttError)
            else "Kafka or Redis is unreachable. Try again."
        )
        return JSONResponse({"detail": cause}, 503)

    return app


def listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family)
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (")[0]
        raise TttError(f"Cannot listen on {host}:{port}: {cause}. Choose another --port.") from None


@contextmanager
def serving(app: FastAPI, listener: socket.socket) -> Iterator[str]:
    """Serve an application on a background thread for the length of the block. Yields its URL."""
    # Accepted sockets inherit this. Without it, each answer waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    host, port = listener.getsockname()[:2]
    config = uvicorn.Config(app, log_config=None, log_level="warning", ws="none", lifespan="off")
    server = uvicorn.Server(config)
    thread = Thread(target=server.run, args=[[listener]], daemon=True)
    thread.start()
    try:
        yield f"http://{f'[{host}]' if ':' in host else host}:{port}/"
    finally:
        server.should_exit = True
        thread.join(3)
