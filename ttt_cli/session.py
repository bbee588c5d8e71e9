"""An embedded run: the pipeline, what it prints, and the page and the sinks if they are wanted."""

import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field

from replay.summary import Summary
from stream.desk.desk import Desk, FileDesk
from stream.embedded import Pipeline
from stream.messages import Alert, Input, Post
from stream.settings import Settings
from stream.web.board import Board
from ttt_cli import display, wiring

REFUSALS_SHOWN = 5


@dataclass
class Session:
    pipeline: Pipeline
    desk: Desk
    json: bool
    address: str | None = None
    summary: Summary = field(default_factory=Summary)
    began: float = field(default_factory=time.monotonic)
    refused: int = 0

    def process(self, batch: Sequence[Input]) -> None:
        outputs = self.pipeline.process(batch, self._refuse)
        self.summary.add(batch, outputs)
        if self.json:
            display.print_json(outputs)
        else:
            display.print_alerts([output for output in outputs if isinstance(output, Alert)])

    def report(self) -> None:
        if self.refused > REFUSALS_SHOWN:
            display.note(f"Refused {self.refused:,} posts in all.")
        if not self.json:
            board = Board(self.pipeline.store, self.desk)
            top = (board.thread(row.thread_id, 0) for row in board.threads(None, 0, 10).threads)
            display.print_summary(self.summary, filter(None, top), time.monotonic() - self.began)

    def keep_serving(self) -> None:
        """Until stopped. A change of subscriptions on the page still takes effect."""
        stop = wiring.stop_on_signal()
        display.note(f"The page stays at {self.address} until Ctrl-C.")
        while not stop.wait(0.1):
            while self.pipeline.is_rescanning() and not stop.is_set():
                self.process([])

    def _refuse(self, post: Post, reason: str) -> None:
        self.refused += 1
        if self.refused <= REFUSALS_SHOWN:
            display.note(f"Refused post {post.id}: {reason}.")


def open_desk(settings: Settings, port: int | None, words: Sequence[str] = ()) -> Desk:
    """Only the page makes decisions, so only with it is there a file to keep them in."""
    if port is None:
        return Desk(settings.built_in(words))
    desk = FileDesk(settings.desk_file, settings.built_in(words))
    if desk.subscriptions:
        display.note(f"Watching {', '.join(desk.subscriptions)}, as {settings.desk_file} says.")
    if words:  # or a subscription made on the page would replace them
        desk.apply([settings.built_in(words)])
    return desk


@contextmanager
def open_session(
    settings: Settings, desk: Desk, json: bool, port: int | None, deliver: bool
) -> Iterator[Session]:
    with ExitStack() as held:
        if port is not None:
            from stream.web import guard, server

            guard.check_exposure(settings)
            listener = held.enter_context(server.listen(settings.host, port))
        session = Session(Pipeline(*wiring.build_stages(settings, desk, deliver, json)), desk, json)
        store = session.pipeline.store
        if port is not None:
            shown = settings if deliver else settings.model_copy(update={"sinks": {}})
            app = server.page_app(Board(store, desk), shown)
            session.address = held.enter_context(server.serving(app, listener))
            display.note(f"The triage page is at {session.address}")
        if not deliver:
            yield session
            return
        from stream.sinks.dispatch import Dispatch

        wiring.start_logging()
        with Dispatch(settings, desk, store).running() as dispatch:
            yield session
            dispatch.finish()
