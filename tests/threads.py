"""Made-up threads, and a plain statement of the rules to hold the stream against."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import torch

from stream.alerter.alerter import Alerter
from stream.decisions.in_force import Decisions
from stream.decisions.messages import Subscription
from stream.detector.detector import Detector
from stream.embedded import EmbeddedStages
from stream.messages import Alert, Delete, DeleteAuthor, Flush, Post, Score
from stream.settings import EXPIRE_AFTER
from ttt_core.causal.model import CausalModel
from ttt_core.causal.network import Network
from ttt_core.config import NetworkConfig
from ttt_core.steps import Tree

START = datetime(2015, 1, 7, 12, tzinfo=UTC)
WAIT = 60
TOLERANCE = 1e-4
WORDS = re.findall(
    r"\S+",
    "is this true ? source please fake omg police say bridge closed 12 reports thank you ! not "
    "we hope they are safe #harbour @someone https://example.org/a lol apparently 🔥",
)


def at(seconds):
    return START + timedelta(seconds=seconds)


def post(id, thread="t", parent=None, seconds=0, text=None, **more):
    text = f"is {id} true?" if text is None else text
    return Post(
        id=id, thread_id=thread, parent_id=parent, created_at=at(seconds), text=text, **more
    )


def random_posts(random, threads=4, most=30, events=(None, "ferguson", "sydneysiege")):
    """In time order. Some parents are missing, later than their reply, or the post itself."""
    posts = []
    for thread in (f"t{n}" for n in range(threads)):
        seconds = random.uniform(0, 300)
        ids = [thread, *(f"{thread}-{n}" for n in range(random.randrange(most)))]
        for index, id in enumerate(ids):
            earlier = ids[max(0, index - 3) : index]
            parent = random.choice([thread, *earlier, *earlier, random.choice(ids), "gone", None])
            text = " ".join(random.choices(WORDS, k=random.randrange(12)))
            event = random.choice(events) if id == thread else None
            posts.append(post(id, thread, parent, round(seconds), text, event=event))
            seconds += random.choice([0, 1, 5, 20, 90])
    return sorted(posts, key=lambda post: post.created_at)


def disturbed(posts, random):
    """With some sources late, and some posts sent again, altered."""
    posts = list(posts)
    for source in [post for post in posts if post.is_source and random.random() < 0.5]:
        index = posts.index(source)
        posts.insert(index + random.randrange(40), posts.pop(index))
    for repeat in random.sample(posts, len(posts) // 4):
        place = random.randint(posts.index(repeat) + 1, len(posts))
        posts.insert(place, repeat.model_copy(update={"text": "a later copy"}))
    return posts


def busy_stream(dice, **fields):
    """Disturbed posts by a few authors, with deletes among them."""
    posts = disturbed(random_posts(dice, threads=6), dice)
    posts = [p.model_copy(update={"author_id": f"u{len(p.id + p.text) % 5}"}) for p in posts]
    for victim in dice.sample(posts, 6):
        named = Delete(id=victim.id, thread_id=dice.choice([victim.thread_id, None]), at=victim.at)
        erase = dice.choice([named, named, DeleteAuthor(author_id=victim.author_id, at=victim.at)])
        posts.insert(dice.randrange(len(posts)), erase)
    return [message.model_copy(update=fields) for message in posts]


def random_batches(messages, random):
    while messages:
        size = random.choice([1, 2, 7, 50])
        yield messages[:size]
        messages = messages[size:]


@dataclass
class PlainPost:
    text: str
    parent: int
    state: bytes = b""


def plain_trees(posts):
    """Each post counts once, the source comes first, and an unknown parent is the source."""
    first = {}
    for post in posts:
        first.setdefault((post.thread_id, post.id), post)
    trees = {}
    for source in (post for post in first.values() if post.is_source):
        numbers, nodes = {source.id: 0}, [PlainPost(source.text, 0)]
        for reply in first.values():
            if reply.thread_id == source.id and reply is not source:
                nodes.append(PlainPost(reply.text, numbers.get(reply.parent_id, 0)))
                numbers[reply.id] = len(numbers)
        trees[source.id] = Tree(source.id, source.event, nodes)
    return trees


def scrambled(model, k, layers):
    """The real reader with random networks, in which any wrong link or state moves the score."""
    config = NetworkConfig(k=k, layers=layers, width=16)
    card = model.card.model_copy(update={"network": config})
    torch.manual_seed(k)
    networks = {}
    for weights in card.weights:
        networks[weights.name] = network = Network(config, card.source_width, card.post_width)
        for name, parameter in network.named_parameters():
            if not name.startswith("probe"):
                torch.nn.init.normal_(parameter, std=0.3)
    return CausalModel(card, model.reader, networks)


def watching_all(fire_at=0.6, clear_below=0.45):
    return Decisions(
        Subscription(name="all", everything=True, fire_at=fire_at, clear_below=clear_below)
    )


def pipeline(model, store=None, decisions=None, sinks=(), expire_after=EXPIRE_AFTER):
    decisions = decisions or watching_all()
    alerter = Alerter(model.default_threshold, decisions, sinks)
    return EmbeddedStages(Detector(model, WAIT, expire_after, decisions), alerter, store)


def alerts_of(outputs):
    return [output for output in outputs if isinstance(output, Alert)]


def everything_in(store):
    """A SqliteStore's whole content, to search for what should be gone."""
    return repr([*store._database.execute("SELECT * FROM fields UNION SELECT * FROM ranks")])


def own_scores(outputs):
    """As the Detector gave them. Through Kafka, the rest depends on how partitions interleave."""
    return [
        score.model_copy(update={"claim_id": None, "risk": None}) for score in scores_of(outputs)
    ]


def scores_of(outputs):
    return [output for output in outputs if isinstance(output, Score)]


def run(model, messages):
    return own_scores(pipeline(model).process([*messages, Flush()]))


def by_id(messages):
    return {
        fields["id"]: fields
        for fields in (m if isinstance(m, dict) else m.model_dump(mode="json") for m in messages)
    }


def is_same(got, expected):
    """Which replies weighed most may turn on a smaller difference, or on a later erasure."""
    if isinstance(expected, dict):
        names = (got.keys() | expected.keys()) - {"weightiest", "replies"}
        return all(is_same(got.get(name), expected.get(name)) for name in names)
    if isinstance(expected, list):
        return len(got) == len(expected) and all(map(is_same, got, expected))
    return abs(got - expected) <= TOLERANCE if isinstance(expected, float) else got == expected


def assert_same(got, expected):
    """The same messages by id. Either side may be models or dicts."""
    got, expected = by_id(got), by_id(expected)
    assert expected
    assert got.keys() == expected.keys()
    for id, fields in expected.items():
        assert is_same(got[id], fields), (got[id], fields)
