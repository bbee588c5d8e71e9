"""A run of `ttt demo`, `ttt replay` or `ttt ingest --watch` that needs no Kafka or Redis."""

import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime

import ttt
from replay.recording import Recording
from replay.summary import Summary
from stream.decisions.desk_file import FileDecisions
from stream.decisions.in_force import Decisions
from stream.decisions.subscriptions import built_in_subscription
from stream.messages import Alert, Content, Input, Score, Tick
from stream.settings import Settings
from stream.web.queries import Queries
from ttt.cli import display, loading, process


@dataclass
class Session:
    """Feeds a `ttt.Pipeline`, and prints what comes out of it."""

    pipeline: "ttt.Pipeline"
    queries: Queries
    json: bool
    address: str | None = None  # Where the page is, if it is being served.
    summary: Summary = field(default_factory=Summary)
    began: float = field(default_factory=time.monotonic)

    def replay(self, recording: Recording, speed: float | None) -> None:
        total = len(recording)
        with display.progress("Replaying", self.json) as advance:

            def show(batch: Sequence[Input], outputs: Sequence[Score | Alert]) -> None:
                self._show(batch, outputs)
                advance(self.summary.posts, total)

            self.pipeline.play(recording, show, speed)
            show([], self.pipeline.flush())
        self.report()
        if self.address:
            self._keep_serving()

    def add_live(self, messages: Sequence[Content]) -> None:
        self._show(messages, self.pipeline.process([*messages, Tick(at=datetime.now(UTC))]))

    def report(self) -> None:
        self.pipeline.report_refusals()
        if not self.json:
            rows = self.queries.threads(None, 0, 10).threads
            riskiest = filter(None, (self.queries.thread(row.thread_id, 0) for row in rows))
            display.print_summary(self.summary, riskiest, time.monotonic() - self.began)

    def _keep_serving(self) -> None:
        """Wait until stopped, and meanwhile apply what people decide on the page."""
        stop, stages = process.stop_on_signal(), self.pipeline.stages
        display.note(f"The page stays at {self.address} until Ctrl-C.")
        with stages.detector.read_ahead:
            while not stop.wait(0.1):
                while stages.is_rescanning() and not stop.is_set():
                    self._show([], self.pipeline.process([]))

    def _show(self, batch: Sequence[Input], outputs: Sequence[Score | Alert]) -> None:
        self.summary.add(batch, outputs)
        if self.json:
            display.print_json(outputs)
        else:
            display.print_alerts([output for output in outputs if isinstance(output, Alert)])


def embedded_decisions(
    settings: Settings, port: int | None, words: Sequence[str] = ()
) -> Decisions:
    """Decisions are made on the page, so the desk file is used only when the page is served."""
    built_in = built_in_subscription(settings, words)
    if port is None:
        return Decisions(built_in)
    decisions = FileDecisions(settings.desk_file, built_in)
    if names := ", ".join(decisions.subscriptions):
        display.note(f"Watching {names}, as {settings.desk_file} says.")
    if words:  # As a subscription of their own, the words stay when someone adds another.
        decisions.apply([built_in])
    return decisions


@contextmanager
def open_session(
    settings: Settings, decisions: Decisions, json: bool, port: int | None, deliver: bool
) -> Iterator[Session]:
    """With a `port` the page is served, and with `deliver` alerts go to the sinks."""
    with ExitStack() as held:
        if port is not None:  # This comes first, so that a port in use is reported at once.
            from stream.web import guard, server

            guard.check_exposure(settings)
            listener = held.enter_context(server.listen(settings.host, port))
        stages = loading.load_stages(settings, decisions, deliver, json)
        pipeline = ttt.Pipeline(stages=stages, on_note=display.note)
        store = pipeline.stages.store
        session = Session(pipeline, Queries(store, decisions), json)
        if port is not None:
            shown = settings if deliver else settings.model_copy(update={"sinks": {}})
            app = server.page_app(session.queries, shown)
            session.address = held.enter_context(server.serving(app, listener))
            display.note(f"The triage page is at {session.address}")
        if not deliver:
            yield session
            return
        from stream.sinks.sender_threads import SenderThreads

        process.start_logging()
        with SenderThreads(settings, decisions, store).running() as senders:
            yield session
            senders.finish()
