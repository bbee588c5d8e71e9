"""Messages that were set aside: writing them, listing them, and finding their originals."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from stream.kafka.broker import Broker
from stream.kafka.topics import Record, Topic
from stream.messages import DeadLetter, InvalidMessage, decode
from stream.stores.store import Outgoing

EXCERPT_BYTES = 4096


def dead_letter(
    broker: Broker, topic: Topic, partition: int, record: Record, reason: str | InvalidMessage
) -> Outgoing:
    letter = DeadLetter(
        id=f"{topic.name}/{partition}/{record.offset}",
        topic=topic.name,
        partition=partition,
        offset=record.offset,
        reason=str(reason),
        excerpt=record.value[:EXCERPT_BYTES].decode(errors="backslashreplace"),
    )
    return Outgoing(broker.dead_letters.name, None, letter.encode())


def letters(broker: Broker) -> Iterator[DeadLetter]:
    """Every dead letter that Kafka still holds, without repeats."""
    [end] = broker.ends(broker.dead_letters)
    seen = set()
    for records in broker.read(broker.dead_letters, 0, 0, end):
        for record in records:
            letter = decode(record.value, {"dead_letter": DeadLetter})
            if letter.id not in seen:
                seen.add(letter.id)
                yield letter


def originals(broker: Broker, wanted: Iterable[DeadLetter]) -> Iterator[Outgoing]:
    """The messages that these letters describe, ready to send again, if Kafka still has them."""
    offsets: defaultdict[tuple[str, int], set[int]] = defaultdict(set)
    for letter in wanted:
        offsets[letter.topic, letter.partition].add(letter.offset)
    for topic in (broker.posts, broker.scores):
        for partition in range(topic.partitions):
            if chosen := offsets[topic.name, partition]:
                for records in broker.read(topic, partition, min(chosen), max(chosen) + 1):
                    for record in (record for record in records if record.offset in chosen):
                        yield Outgoing(topic.name, record.key, record.value, partition)
