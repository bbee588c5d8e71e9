"""Plays recorded messages in batches, at full speed or paced by their own times."""

import hashlib
import time
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from itertools import chain, islice

from stream.messages import Content, Flush, Input, Tick

FIRST_BATCH = 32  # Batches start small and double, so that a person soon sees something.
BATCH = 2048
TICK_EVERY = 0.25  # Real seconds between ticks, while a paced replay waits for its next post.
# PHEME's events lie months apart. A silence is cut short once it has outlasted both of these.
LONG_SILENCE = 3600.0  # Seconds of the recording's time.
LONG_WAIT = 10.0  # Real seconds.


class Player:
    """Turns messages in time order into batches for the Detector, or for Kafka.

    Each message is stamped with the name of the replay's own clock, so that the replay's times
    have no effect on other threads.
    """

    def __init__(
        self,
        messages: Iterable[Content],
        speed: float | None = None,
        clock: str | None = None,
        now: Callable[[], float] = time.monotonic,
        sleep: Callable[[float], None] = time.sleep,
    ) -> None:
        self.coming: list[Content] = []  # The next batch, for reading ahead. Empty when paced.
        rest = iter(messages)
        first = list(islice(rest, 1))
        self._messages = chain(first, rest)
        self._reached: datetime | None = None
        self._speed = speed
        self._now = now
        self._sleep = sleep
        # The same input always gets the same clock. Playing it again then fires the deadlines
        # that a killed run left waiting.
        self._clock = clock or hashlib.sha256(first[0].encode()).hexdigest()[:12]

    @property
    def flush(self) -> Flush:
        return Flush(replay=self._clock)

    def __iter__(self) -> Iterator[list[Input]]:
        """Every batch, and then one that ends the replay."""
        yield from self.batches()
        # The tick brings every partition to the same time, whichever of them had the last post.
        yield [*([Tick(replay=self._clock, at=self._reached)] if self._reached else []), self.flush]

    def batches(self) -> Iterator[list[Input]]:
        """Every batch, with no flush at the end."""
        return self._paced(self._speed) if self._speed else self._at_full_speed()

    def _at_full_speed(self) -> Iterator[list[Input]]:
        size = FIRST_BATCH
        self.coming = list(islice(self._messages, size))
        while batch := self.coming:
            size = min(2 * size, BATCH)
            self.coming = list(islice(self._messages, size))
            yield [self._stamped(message) for message in batch]

    def _paced(self, speed: float) -> Iterator[list[Input]]:
        batch: list[Input] = []
        due, previous = self._now(), None
        for message in self._messages:
            if not message.at:
                batch.append(self._stamped(message))
                continue
            at = message.at.timestamp()
            previous = at if previous is None else previous
            began = due
            due += min((at - previous) / speed, max(LONG_SILENCE / speed, LONG_WAIT))
            if batch and (self._now() < due or len(batch) == BATCH):
                yield batch
                batch = []
            while (wait := due - self._now()) > 0:
                self._sleep(min(wait, TICK_EVERY))
                reached = previous + (self._now() - began) * speed
                if wait > TICK_EVERY and reached < at:
                    yield [Tick(replay=self._clock, at=datetime.fromtimestamp(reached, UTC))]
            batch.append(self._stamped(message))
            previous = at
        yield batch

    def _stamped(self, message: Content) -> Content:
        self._reached = message.at or self._reached
        return message.model_copy(update={"replay": self._clock})
