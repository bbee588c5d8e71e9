"""Everything that ttt stores: each table's key, its type, and the one part that writes it.

No other module spells a key. Only a table's writer may name it, and other parts read it through
that writer's functions. The keys are a released format, so a few keep words that the code no
longer uses. Changing one takes a new FORMAT_VERSION and a migration.
"""

from msgspec import json

from stream.stores.declarations import Index, Table, Writer
from stream.stores.records import (
    Claim,
    ClaimProfile,
    Cursor,
    Delivery,
    FollowedThread,
    Head,
    Node,
    RescanProgress,
    SinkHistory,
    TermUse,
    TermWeights,
    ThreadDecisions,
    ThreadRecord,
)

FORMAT_VERSION = 1
FORMAT_VERSION_KEY = "format_version"

DETECTOR, ALERTER, SENDER, INGEST, WORKER = Writer

Counter = Table[str, int]  # A row holds the last number that its shard has given out.

# The Detector's threads. One hash holds all three tables of a thread.
HEADS: Table[str, Head] = Table("thread:{thread}", "head", Head, DETECTOR)
NODES: Table[int, Node] = Table("thread:{thread}", "{number}", Node, DETECTOR)
POST_NUMBERS: Table[str, int] = Table("thread:{thread}", "id:{post}", int, DETECTOR)

# The erasure index finds the posts that a delete means when it names no thread.
POST_THREADS: Table[str, str] = Table("locations:{shard}", "{post}", str, DETECTOR)
AUTHOR_POSTS: Table[str, int] = Table("author:{shard}:{author}", "{entry}", int, DETECTOR)
# A tombstone's value is a time. The posts that it names are refused if they were made by then.
TOMBSTONES: Table[str, float] = Table("erased:{shard}", "{tombstone}", float, DETECTOR)

# Timers. A member's rank is the time at which it is due, by the clock in the key.
DEADLINES = Index("deadlines:{shard}:{clock}", DETECTOR)
THREAD_EXPIRY = Index("expiry:{shard}:{clock}", DETECTOR)
TOMBSTONE_EXPIRY = Index("tombstones:{shard}:{clock}", DETECTOR)

# The threads that no subscription watches, newest last, for a new subscription to look through.
UNWATCHED = Index("unwatched:{shard}", DETECTOR)
UNWATCHED_COUNTER: Counter = Table("shard:{shard}", "rank", int, DETECTOR)
UNWATCHED_RESCAN: Table[str, RescanProgress] = Table(
    "rescans", "unwatched:{shard}", RescanProgress, DETECTOR
)

# The Alerter's record of each scored thread. An empty subscription in a key stands for all.
THREAD_RECORDS: Table[str, ThreadRecord] = Table("cases", "{thread}", ThreadRecord, ALERTER)
THREADS_BY_RISK = Index("risk:{subscription}", ALERTER)
THREADS_BY_ARRIVAL = Index("cases:newest", ALERTER)
THREAD_COUNTER: Counter = Table("shard:{shard}", "cases", int, ALERTER)
THREAD_RESCAN: Table[str, RescanProgress] = Table(
    "rescans", "cases:newest", RescanProgress, ALERTER
)

# The verdicts and separations that the Alerter has applied, and the version of the whole set.
APPLIED_DECISIONS: Table[str, ThreadDecisions] = Table(
    "ruled", "{thread}", ThreadDecisions, ALERTER
)
APPLIED_VERSION: Table[str, str] = Table("rescans", "rulings", str, ALERTER)

# Claims, each with its threads in order of time.
CLAIMS: Table[str, Claim] = Table("claims", "{claim}", Claim, ALERTER)
CLAIM_THREADS = Index("claim:{claim}", ALERTER)
CLAIMS_BY_RISK = Index("claims-by-risk:{subscription}", ALERTER)
CLAIM_COUNTER: Counter = Table("shard:{shard}", "claims", int, ALERTER)

# The term index finds the claims that are closest to a source post. A term is a hash in hex.
TERMS: Table[str, TermUse] = Table("claim-terms", "{term}", TermUse, ALERTER)
INDEXED_THREADS: Table[str, int] = Table("claim-terms", "threads", int, ALERTER)
CLAIM_PROFILES: Table[str, ClaimProfile] = Table("claim-profiles", "{claim}", ClaimProfile, ALERTER)
THREAD_TERMS: Table[str, TermWeights] = Table("thread-terms", "{thread}", TermWeights, ALERTER)

# Each sink's queue. A sender removes what it has delivered through the Alerter's DeliveryQueue.
DELIVERIES: Table[str, Delivery] = Table("deliveries:{sink}", "{number}", Delivery, ALERTER)
DELIVERY_ORDER = Index("queue:{sink}", ALERTER)
DELIVERY_COUNTER: Counter = Table("shard:{shard}", "deliveries", int, ALERTER)

# What each sink has been sent.
SENT_ALERTS: Table[str, Delivery] = Table("told:{sink}", "{alert}", Delivery, SENDER)
SINK_HISTORY: Table[str, SinkHistory] = Table(
    "ledgers:{sink}", "{subscription}", SinkHistory, SENDER
)

# Ingest's place in the live feed, and the threads whose replies it passes on.
CURSOR: Table[str, Cursor] = Table("ingest", "cursor", Cursor, INGEST)
FOLLOWED: Table[str, FollowedThread] = Table("ingest:followed", "{thread}", FollowedThread, INGEST)

# The offset that workers had acknowledged when a shard's present state began.
FIRST_NEW_OFFSET: Table[str, int] = Table("shard:{shard}", "began:{topic}", int, WORKER)

# A store keeps checkpoints itself, because a commit depends on them. In a checkpoint's hash, the
# field POSITION holds TOPIC_ID@OFFSET@SERIAL. An outbox that is not empty is in a second field,
# whose name is that same text.
POSITION = "position"


def checkpoint_key(shard: str) -> str:
    return f"checkpoint:{shard}"


def post_tombstone(post_id: str) -> str:
    return f"post:{post_id}"


def author_tombstone(author_id: str) -> str:
    return f"author:{author_id}"


def author_entry(thread_id: str, post_id: str) -> str:
    """The id of a row in AUTHOR_POSTS. The id says everything, so the row's value is always 0."""
    return json.encode([thread_id, post_id]).decode()


def parse_author_entry(entry: str) -> tuple[str, str]:
    return json.decode(entry, type=tuple[str, str])
