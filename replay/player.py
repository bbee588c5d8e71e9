"""Plays recorded messages as batches: at full speed, or paced by their own times."""

import hashlib
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import UTC, datetime
from itertools import chain, islice

from stream.messages import Content, Flush, Input, Tick

FIRST_BATCH = 32  # small at first, so that a person soon sees something
BATCH = 2048
TICK_EVERY = 0.25  # wall seconds between ticks, while a paced replay waits
# PHEME's events lie months apart. A silence is cut short once it has outlasted both of these.
LONG_SILENCE = 3600.0  # event seconds
LONG_WAIT = 10.0  # wall seconds


class Player:
    def __init__(
        self,
        messages: Iterable[Content],
        speed: float | None = None,
        read_ahead: Callable[[Sequence[Input]], object] = lambda batch: None,
        now: Callable[[], float] = time.monotonic,
        sleep: Callable[[float], None] = time.sleep,
    ) -> None:
        rest = iter(messages)
        first = next(rest)
        self._messages = chain([first], rest)
        self._reached: datetime | None = None
        self._speed = speed
        self._read_ahead = read_ahead
        self._now = now
        self._sleep = sleep
        # Its own clock keeps a replay's ticks off other threads. The same input gets the same
        # one, so that playing it again finishes what a killed run left waiting.
        self._clock = hashlib.sha256(first.encode()).hexdigest()[:12]

    @property
    def flush(self) -> Flush:
        return Flush(replay=self._clock)

    def __iter__(self) -> Iterator[list[Input]]:
        yield from self._paced(self._speed) if self._speed else self._at_full_speed()
        # The tick brings every partition to the same time, whichever had the last post.
        yield [*([Tick(replay=self._clock, at=self._reached)] if self._reached else []), self.flush]

    def _at_full_speed(self) -> Iterator[list[Input]]:
        size = FIRST_BATCH
        begun = deque([self._read_ahead(coming := list(islice(self._messages, size)))], maxlen=2)
        while batch := coming:
            size = min(2 * size, BATCH)
            begun.append(self._read_ahead(coming := list(islice(self._messages, size))))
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
