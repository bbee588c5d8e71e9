"""Scores posts in this process. `ttt replay` and the Python API both run this."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial
from typing import TypedDict, Unpack

from replay.player import Player
from replay.readers.dates import DateOrder
from stream.alerter.alerter import Alerter
from stream.detector.detector import Detector
from stream.detector.queries import thread_of
from stream.embedded import EmbeddedStages
from stream.messages import Alert, Content, Flush, Input, Post, Score
from stream.settings import Settings, load_settings
from stream.stores.store import LOCAL_SHARD
from stream.stores.transaction import Transaction
from ttt.reading import AnyPath, Events, OnNote, Posts, open_recording, warn
from ttt.stages import build_stages

CLOCK = "pipeline"  # The name of the clock that a pipeline's posts move.
REFUSALS_SHOWN = 5

OnBatch = Callable[[Sequence[Input], list[Score | Alert]], None]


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
    posts: Posts, model: AnyPath | None = None, *, events: Events = None, **options: Unpack[Options]
) -> list[Score]:
    """Score recorded posts. These are the scores of `ttt replay --json`, in the same order.

    A thread has several scores, and its last is for all of its posts. `pandas.DataFrame(scores)`
    makes a table of them.

    Args:
        posts: Paths, dicts, the posts that `read` gives, or a pandas DataFrame, in any order.
        model: A folder that `ttt train` wrote. The default is the shipped model.
        events: Score only the threads of this event, or of these.
        options: Settings, such as `max_wait=30` or `device="cuda"`.
    """
    recording = open_recording(posts, _load_settings(model, options), events)
    pipeline = Pipeline(model, **options)
    outputs: list[Score | Alert] = []
    pipeline.play(recording, lambda _, new: outputs.extend(new))
    return [output for output in outputs + pipeline.flush() if isinstance(output, Score)]


class Pipeline:
    """Scores posts as they come, and raises alerts. It keeps its threads until it is discarded.

    Its clock is the posts' own `created_at`, so each call should bring later posts than the last.
    Use it from one thread at a time.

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
        self.stages = EmbeddedStages(*stages or build_stages(self._settings))

    def add(self, posts: Posts) -> list[Score | Alert]:
        """Take more posts, in any form that `score` takes. Returns the new scores and alerts.

        A reply that does not fill a window is scored once a post comes that is `max_wait` seconds
        later, or by `flush`. If any post is invalid, none is added.
        """
        earlier_thread = partial(thread_of, Transaction(self.stages.store), LOCAL_SHARD)
        recording = open_recording(
            posts, self._settings, on_note=self._on_note, earlier_thread=earlier_thread
        )
        outputs: list[Score | Alert] = []
        self.play(recording, lambda _, new: outputs.extend(new))
        return outputs

    def flush(self) -> list[Score | Alert]:
        """Score every reply that is still waiting. More posts may be added afterwards."""
        with self.stages.detector.read_ahead:
            return self.process([Flush(replay=CLOCK)])

    def play(
        self, messages: Iterable[Content], on_batch: OnBatch, speed: float | None = None
    ) -> None:
        """Take messages in time order, and pass each batch and its results to `on_batch`.

        With a `speed`, they are played at that many times real time.
        """
        player = Player(messages, speed, CLOCK)
        with self.stages.detector.read_ahead:
            for batch in player.batches():
                on_batch(batch, self.process(batch, player.coming))
        self.report_refusals()

    def process(self, batch: Sequence[Input], coming: Sequence[Input] = ()) -> list[Score | Alert]:
        """Apply one batch just as it is, as live posts are."""
        return self.stages.process(batch, self._refuse, coming)

    def report_refusals(self) -> None:
        """Give the total, if more posts have been refused since the last call than were named."""
        if self._refused > REFUSALS_SHOWN:
            self._on_note(f"Refused {self._refused:,} posts in all.")
        self._refused = 0

    @cached_property
    def _settings(self) -> Settings:
        return _load_settings(self._model, self._options)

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
