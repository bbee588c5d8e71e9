"""Scores posts in this process. `ttt replay` and the Python API both run this."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, TypedDict, Unpack, cast

from replay.player import Player
from replay.readers.dates import DateOrder
from stream import messages
from stream.alerter.alerter import Alerter
from stream.detector.detector import Detector
from stream.detector.queries import thread_of
from stream.embedded import EmbeddedStages
from stream.messages import Alert, Content, Flush, Input, Post
from stream.settings import Settings, load_settings
from stream.stores.store import LOCAL_SHARD
from stream.stores.transaction import Transaction
from ttt.reading import AnyPath, Events, OnNote, Posts, note_expired_threads, open_recording, warn
from ttt.stages import build_stages

CLOCK = "pipeline"  # The name of the clock that a pipeline's posts move.
REFUSALS_SHOWN = 5

OnBatch = Callable[[Sequence[Input], list[messages.Score | Alert]], None]

if TYPE_CHECKING:

    class Score(messages.Score):
        """Tells a type checker that a pipeline's scores have been through the Alerter."""

        claim_id: str
        risk: float

else:
    Score = messages.Score


class Options(TypedDict, total=False):
    """The settings that a call may override. docs/commands.md describes each of them."""

    config: AnyPath | None
    device: str | None
    exact: bool | None
    max_wait: float | None
    expire_after: float | None
    fire_at: float | None
    clear_below: float | None
    date_order: DateOrder | None


def score(
    posts: Posts, *, model: AnyPath | None = None, events: Events = None, **options: Unpack[Options]
) -> list[Score]:
    """Score recorded posts. These are the scores of `ttt replay --json`, in the same order.

    A thread has several scores, and its last is for all of its posts. `pandas.DataFrame(scores)`
    makes a table of them.

    Args:
        posts: A path, a pandas DataFrame, or a list of paths, dicts or posts in any order.
        model: A folder that `ttt train` wrote. The default is the shipped model.
        events: Score only the threads of this event, or of these.
        options: Settings, such as `max_wait=30` or `device="cuda"`.
    """
    settings = _load_settings(model, options)
    recording = open_recording(posts, settings, events)
    note_expired_threads(recording, settings)
    pipeline = Pipeline(stages=build_stages(settings))
    outputs: list[messages.Score | Alert] = []
    pipeline.play(recording, lambda _, new: outputs.extend(new))
    return [output for output in (*outputs, *pipeline.flush()) if isinstance(output, Score)]


class Pipeline:
    """Scores posts as they come, and raises alerts. It remembers its threads between calls.

    Its clock is the posts' own `created_at`, so each call should bring later posts than the last.
    Use it from one Python thread at a time. Programs need only `add` and `flush`. The other
    methods serve the `ttt` command, and may change.

    Args:
        model: A folder that `ttt train` wrote. The default is the shipped model.
        on_note: Is told of input that is skipped. The default is to warn with an InputWarning.
        stages: Stages that are already built. The command passes ones that its page shares.
        options: Settings, such as `fire_at=0.8`.
    """

    def __init__(
        self,
        model: AnyPath | None = None,
        *,
        on_note: OnNote = warn,
        stages: tuple[Detector, Alerter] | None = None,
        **options: Unpack[Options],
    ) -> None:
        self._model = model
        self._options = options
        self._on_note = on_note
        self._refused = 0
        # Results wait here until a call returns them, so an interrupted call loses none.
        self._results: list[messages.Score | Alert] = []
        self.stages = EmbeddedStages(*stages or build_stages(self._settings))

    def add(self, posts: Posts) -> list[Score | Alert]:
        """Take more posts, in any form that `score` takes. Returns the new scores and alerts.

        A reply that does not fill a window is scored once a post comes that is `max_wait` seconds
        later, or by `flush`. If any post is invalid, none is added. If the call is interrupted,
        repeat it: the next call also returns the results that this one had made.
        """
        earlier_thread = partial(thread_of, Transaction(self.stages.store), LOCAL_SHARD)
        recording = open_recording(
            posts, self._settings, on_note=self._on_note, earlier_thread=earlier_thread
        )
        self.play(recording, lambda _, new: self._results.extend(new))
        return self._take_results()

    def flush(self) -> list[Score | Alert]:
        """Score every reply that is still waiting. More posts may be added afterwards."""
        with self.stages.detector.read_ahead:
            self._results += self.process([Flush(replay=CLOCK)])
        return self._take_results()

    def play(
        self, recorded: Iterable[Content], on_batch: OnBatch, speed: float | None = None
    ) -> None:
        """Take messages in time order, and pass each batch and its results to `on_batch`.

        With a `speed`, they are played at that many times real time.
        """
        player = Player(recorded, speed, CLOCK)
        with self.stages.detector.read_ahead:
            for batch in player.batches():
                on_batch(batch, self.process(batch, player.coming))
        self.report_refusals()

    def process(
        self, batch: Sequence[Input], coming: Sequence[Input] = ()
    ) -> list[messages.Score | Alert]:
        """Apply one batch without sorting it or changing its clock. Live ingest uses this."""
        return self.stages.process(batch, self._refuse, coming)

    def report_refusals(self) -> None:
        """If more posts were refused than were reported one by one, report the total."""
        if self._refused > REFUSALS_SHOWN:
            self._on_note(f"Refused {self._refused:,} posts in all.")
        self._refused = 0

    @cached_property
    def _settings(self) -> Settings:
        return _load_settings(self._model, self._options)

    def _take_results(self) -> list[Score | Alert]:
        results, self._results = self._results, []
        return cast(list[Score | Alert], results)

    def _refuse(self, post: Post, reason: str) -> None:
        self._refused += 1
        if self._refused <= REFUSALS_SHOWN:
            self._on_note(f"Refused post {post.id}: {reason}.")


def _load_settings(model: AnyPath | None, options: Options) -> Settings:
    if unknown := sorted(options.keys() - Options.__annotations__.keys()):
        raise TypeError(
            f"{unknown[0]!r} is not an option. Use {', '.join(Options.__annotations__)}."
        )
    flags = {name: value for name, value in options.items() if name != "config"}
    return load_settings(options.get("config"), model=model, **flags)
