"""Our only change to aiokafka. pyproject.toml pins the version that it fits."""

from typing import Any

import aiokafka

LONG_POLL_MS = 30


class _PromptConsumer(aiokafka.AIOKafkaConsumer):  # type: ignore[misc]
    def __init__(self, *topics: str, **options: Any) -> None:
        super().__init__(*topics, **options | {"fetch_max_wait_ms": LONG_POLL_MS})


def shorten_long_polls() -> None:
    """Replace aiokafka's consumer class, for this whole process, with one that polls briefly.

    Faust fixes the long poll at 1.5 s and has no setting for it. A partition that is left out of
    one poll, as ours are while they have a backlog, has to wait until that poll ends.
    """
    aiokafka.AIOKafkaConsumer = _PromptConsumer
