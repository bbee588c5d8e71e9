"""The rules of docs/architecture.md, over seeded random threads."""

from dataclasses import replace
from random import Random

import pytest

from replay.readers import read
from stream.messages import Delete, Flush, Tick
from stream.stores.sqlite_store import SqliteStore
from tests.servers import ROOT
from tests.threads import (
    assert_same,
    disturbed,
    pipeline,
    plain_trees,
    post,
    random_batches,
    random_posts,
    run,
    scores_of,
    scrambled,
)

pytestmark = pytest.mark.usefixtures("with_and_without_prefetching")
seeds = pytest.mark.parametrize("seed", range(8))


def stream(model, messages, dice):
    """In random batches, with everything but the store made anew for each."""
    store, outputs = SqliteStore(), []
    for batch in random_batches([*messages, Flush()], dice):
        stages = pipeline(model, store)
        with stages.detector.read_ahead:
            outputs += stages.process(batch, coming=dice.choices(messages, k=5))
    return outputs


@seeds
def test_stream_equals_batch(model, seed):
    dice = Random(seed)
    if seed:  # the first case is the shipped model
        model = scrambled(model, k=[1, 2, 3, 8][seed % 4], layers=1 + seed % 3)
    posts = disturbed(random_posts(dice), dice)
    trees = plain_trees(posts)
    scores = scores_of(stream(model, posts, dice))

    assert {s.thread_id: s.posts for s in scores} == {id: len(t.posts) for id, t in trees.items()}
    for score in scores:
        tree = trees[score.thread_id]
        afresh = model.score_from_scratch(replace(tree, posts=tree.posts[: score.posts]))[-1]
        assert score.probability == pytest.approx(afresh, abs=1e-4)
        assert score.model == model.weights_for(tree.event)


def test_stream_equals_batch_in_int8(fast_model):
    dice = Random(0)
    posts = list(read(ROOT / "replay/story.jsonl")) + random_posts(dice, 20)
    afresh = {id: fast_model.score_from_scratch(tree) for id, tree in plain_trees(posts).items()}
    for score in scores_of(stream(fast_model, posts, dice)):
        assert score.probability == pytest.approx(
            afresh[score.thread_id][score.posts - 1], abs=1e-4
        )


@seeds
def test_batching_changes_nothing(touchy_model, seed):
    dice = Random(seed)
    messages = disturbed(random_posts(dice), dice)
    for victim in dice.sample(messages, min(5, len(messages))):
        delete = Delete(id=victim.id, thread_id=dice.choice([victim.thread_id, None]))
        messages.insert(dice.randrange(len(messages)), delete)
    for moment in dice.sample(messages, 3):
        if moment.at:
            messages.insert(messages.index(moment), Tick(at=moment.at))
    at_once = pipeline(touchy_model).process([*messages, Flush()])
    in_batches = stream(touchy_model, messages, dice)
    assert [output.id for output in in_batches] == [output.id for output in at_once]
    assert_same(in_batches, at_once)


@seeds
def test_the_source_is_scored_on_arrival_and_a_window_every_k_posts(touchy_model, seed):
    dice, k = Random(seed), touchy_model.k
    posts, running = disturbed(random_posts(dice), dice), pipeline(touchy_model)
    seen = set()
    for index, arrival in enumerate(posts):
        for score in scores_of(running.process([arrival])):
            assert (score.thread_id, score.posts) not in seen
            assert (score.window, score.provisional) == (score.posts // k, score.posts % k > 0)
            seen.add((score.thread_id, score.posts))
        trees = plain_trees(posts[: index + 1])
        assert {thread for thread, _ in seen} == trees.keys()
        for thread, tree in trees.items():
            assert {(thread, n) for n in (1, *range(k, len(tree.posts) + 1, k))} <= seen


@seeds
def test_provisional_scores_leave_no_trace(touchy_model, seed):
    posts = random_posts(Random(seed))
    calm = run(touchy_model, posts)
    pestered = run(touchy_model, [message for post in posts for message in (post, Flush())])
    assert len(pestered) == len(posts) > len(calm)
    probabilities = {score.id: score.probability for score in pestered}
    for score in calm:
        assert probabilities[score.id] == pytest.approx(score.probability, abs=1e-4)


@seeds
def test_ticks_change_when_a_score_comes_but_not_what_it_says(touchy_model, seed):
    posts = random_posts(Random(seed))
    ticked = [message for post in posts for message in (Tick(at=post.created_at), post)]
    assert_same(run(touchy_model, ticked), run(touchy_model, posts))


@seeds
def test_a_duplicate_changes_nothing(touchy_model, seed):
    dice = Random(seed)
    posts = disturbed(random_posts(dice), dice)
    originals = [post for post in posts if post.text != "a later copy"]
    assert len(originals) < len(posts)
    assert_same(run(touchy_model, posts + posts), run(touchy_model, originals))


@seeds
def test_a_thread_scores_as_if_deleted_replies_had_never_come(touchy_model, seed):
    dice = Random(seed)
    messages = disturbed(random_posts(dice), dice)
    victims = [post for post in messages if not post.is_source and dice.random() < 0.2]
    trees = plain_trees(post for post in messages if post.id not in {v.id for v in victims})
    for victim in victims:
        delete = Delete(id=victim.id, thread_id=dice.choice([victim.thread_id, None]))
        messages.insert(dice.randrange(len(messages)), delete)
    last = {s.thread_id: s for s in scores_of(stream(touchy_model, messages + victims, dice))}
    for thread, tree in trees.items():
        assert last[thread].posts == len(tree.posts)
        afresh = touchy_model.score_from_scratch(tree)[-1]
        assert last[thread].probability == pytest.approx(afresh, abs=1e-4)


class CountingStore(SqliteStore):
    touched = 0

    def read(self, keys):
        self.touched += len(keys)
        return super().read(keys)

    def commit(self, changes):
        self.touched += len(changes.fields)
        super().commit(changes)


@pytest.mark.parametrize("parent", [lambda n: "t", lambda n: f"r{n - 1}"], ids=["star", "chain"])
def test_a_step_touches_as_much_of_a_large_thread_as_of_a_small_one(model, parent):
    store = CountingStore()
    running = pipeline(model, store)
    posts = [post("t"), *(post(f"r{n}", parent=parent(n)) for n in range(1, 2008))]

    def cost(batch):
        store.touched = 0
        running.process(batch)
        return store.touched

    _, early, _, late = map(cost, [posts[:16], posts[16:24], posts[24:2000], posts[2000:]])
    assert 0 < early == late
