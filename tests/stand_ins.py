"""Loopback stand-ins for outside services: Jetstream, the AppView, and the sinks."""

import base64
import json
import socket
import threading
import time
from collections import defaultdict
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qs, urlsplit

from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

from stream.settings import SinkSettings

POSTS = "app.bsky.feed.post"
V1, V2 = "/subscribe", "/xrpc/network.bsky.jetstream.subscribeEvents"
SECRET = "whsec_" + base64.b64encode(b"a key of twenty-four bytes or more").decode()
KINDS = ("webhook", "slack", "discord", "alertmanager")


class Request(NamedTuple):
    query: dict
    headers: dict
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class Receiver:
    """Records requests by the first part of their path. `script` holds answers to give first."""

    def __init__(self):
        self.got, self.script = defaultdict(list), defaultdict(list)
        self.targets = set()
        outer = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                url = urlsplit(self.path)
                body = self.rfile.read(int(self.headers.get("content-length", 0)))
                outer.targets.add(url.path)
                request = Request(parse_qs(url.query), dict(self.headers), body)
                status, headers, answer = outer.answer(url.path, request)
                self.send_response(status)
                for header in headers.items():
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(json.dumps(answer).encode())

            do_GET = do_POST

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def answer(self, path, request):
        name = path.split("/")[1]
        self.got[name].append(request)
        return self.script[name].pop(0) if self.script[name] else (200, {}, {})

    def sinks(self, kinds=KINDS):
        return {k: SinkSettings(kind=k, url=f"{self.url}/{k}/hush", secret=SECRET) for k in kinds}

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


def uri(name, author="a"):
    return f"at://did:plc:{author}/{POSTS}/{name}"


def _rfc3339(time_us):
    time = datetime.fromtimestamp(0, UTC) + timedelta(microseconds=time_us)
    return time.strftime("%Y-%m-%dT%H:%M:%S.%fZ")


class Bluesky(Receiver):
    """Jetstream in both wire formats, and the two AppView calls that backfill uses."""

    def __init__(self):
        super().__init__()
        self.events, self.views, self.connections = [], {}, []
        self.floor, self.silent = 0, False
        self._changed = threading.Condition()
        self._sockets = serve(self._stream, "127.0.0.1", 0, process_request=self._admit)

    def jetstream(self, path=V1):
        return f"ws://127.0.0.1:{self._sockets.socket.getsockname()[1]}{path}"

    def post(self, name, text, root=None, parent=None, author="a", heard=True, age=0, **more):
        record = {
            "$type": POSTS,
            "text": text,
            "createdAt": "2001-01-01T00:00:00Z",
            "langs": ["en"],
        }
        if root:
            record["reply"] = {"root": {"uri": root}, "parent": {"uri": parent or root}}
        record |= more
        indexed = _rfc3339(time.time_ns() // 1000 - age * 10**6)
        made = uri(name, author)
        self.views[made] = {"uri": made, "record": record, "indexedAt": indexed}
        if heard:
            self.emit(author, "commit", operation="create", rkey=name, record=record)
        return made

    def delete(self, name, author="a"):
        self.emit(author, "commit", operation="delete", rkey=name)

    def emit(self, author, kind, **body):
        if kind == "commit":
            body = {"collection": POSTS, "rev": "1", **body}
        with self._changed:
            self.events.append((time.time_ns() // 1000, f"did:plc:{author}", kind, body))
            self._changed.notify_all()

    def cut(self):
        """As a network does: with no closing handshake."""
        for connection in list(self.connections):
            with suppress(OSError):
                connection.socket.shutdown(socket.SHUT_RDWR)

    def frame(self, index, path):
        time_us, did, kind, body = self.events[index]
        if path == V1:
            return {"did": did, "time_us": time_us, "kind": kind, kind: body}
        payload = {"$type": f"{V2.removeprefix('/xrpc/')}#{kind}", "seq": index + 1, "did": did}
        payload |= {"time": _rfc3339(time_us), **(body if kind == "commit" else {kind: body})}
        return {"$type": "message", "payload": payload}

    def _admit(self, connection, request):
        url = urlsplit(request.path)
        query = parse_qs(url.query)
        cursor = int(query.get("cursor", [0])[0])
        if query.get("collections" if url.path == V2 else "wantedCollections") != [POSTS]:
            return connection.respond(400, '{"error": "InvalidRequest"}')
        if url.path == V2 and 0 < cursor < self.floor:
            return connection.respond(400, '{"error": "CursorTooOld"}')
        if cursor >= 10**15:
            connection.start = sum(event[0] < cursor for event in self.events)
        else:
            connection.start = cursor - 1 if cursor else len(self.events)
        connection.cursor = cursor

    def _stream(self, connection):
        self.connections.append(connection)
        index, path = connection.start, urlsplit(connection.request.path).path
        with suppress(ConnectionClosed):
            while connection.state.name == "OPEN":
                with self._changed:
                    if self.silent or index == len(self.events):
                        self._changed.wait(0.05)
                        continue
                connection.send(json.dumps(self.frame(index, path)))
                index += 1

    def answer(self, path, request):
        status, headers, answer = super().answer(path, request)
        if status != 200:
            return status, headers, answer
        if path.endswith("getPosts"):
            assert len(request.query["uris"]) <= 25
            return (
                200,
                {},
                {"posts": [self.views[u] for u in request.query["uris"] if u in self.views]},
            )
        [root] = request.query["uri"]
        if root not in self.views:
            return 400, {}, {"error": "NotFound"}
        return 200, {}, {"thread": self._node(root, int(request.query.get("depth", [6])[0]))}

    def _node(self, post, depth):
        replies = [
            self._node(view["uri"], depth - 1)
            for view in list(self.views.values())
            if depth and view["record"].get("reply", {}).get("parent") == {"uri": post}
        ]
        blocked = {"$type": "app.bsky.feed.defs#blockedPost", "uri": uri("blocked")}
        return {"post": self.views[post], "replies": [*reversed(replies), blocked]}

    def __enter__(self):
        threading.Thread(target=self._sockets.serve_forever, daemon=True).start()
        return super().__enter__()

    def __exit__(self, *_):
        self.cut()
        self._sockets.shutdown()
        super().__exit__()
