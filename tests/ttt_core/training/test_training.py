import random
from dataclasses import replace

import pytest
import torch

from tests.threads import PlainPost
from ttt_core.config import NetworkConfig
from ttt_core.errors import TttError
from ttt_core.files import load_model, save_model
from ttt_core.steps import Tree
from ttt_core.training.examples import read_examples
from ttt_core.training.fit import Recipe
from ttt_core.training.folds import check_trainable, train

RECIPE = Recipe(epochs=12, batch_threads=8)


def tree(n, event, is_rumour, source="news from the harbour"):
    """Only the replies give the label away."""
    replies = ["is this true?", "source?", "fake"] if is_rumour else ["thanks", "lol", "we agree"]
    posts = [PlainPost(text, 0) for text in [source, *random.Random(n).choices(replies, k=5)]]
    return Tree(str(n), event, posts, is_rumour)


@pytest.fixture(scope="module")
def examples(model):
    trees = [tree(n, "abc"[n % 3], n % 2 == 0, f"harbour news {n // 2}") for n in range(72)]
    return read_examples(trees, model.reader, lambda *_: None)


def trained(examples, model, recipe=RECIPE):
    return train(examples, model.reader.config, NetworkConfig(k=3), recipe, lambda *_: None)


def same_weights(one, other):
    return all(map(torch.equal, one.state_dict().values(), other.state_dict().values()))


def test_a_saved_model_has_learned_from_the_replies(examples, model, tmp_path):
    save_model(tmp_path, *trained(examples, model))
    loaded = load_model(tmp_path)
    assert loaded.k == 3
    assert loaded.score_from_scratch(tree(100, "a", True))[-1] > 0.7
    assert loaded.score_from_scratch(tree(101, "a", False))[-1] < 0.3


def test_nothing_of_a_held_out_event_reaches_its_weights(examples, model):
    held_out = examples.events == "a"
    poisoned = replace(
        examples,
        labels=examples.labels ^ held_out,
        sources=examples.sources + torch.tensor(held_out)[:, None],
        posts=[posts + int(shift) for posts, shift in zip(examples.posts, held_out, strict=True)],
    )
    (card, clean), (other_card, other) = trained(examples, model), trained(poisoned, model)
    assert card.weights_for("a").fire_at == other_card.weights_for("a").fire_at
    assert same_weights(clean["without-a"], other["without-a"])
    assert not same_weights(clean["without-b"], other["without-b"])


def test_the_seed_matters(examples, model):
    (_, one), (_, other) = (trained(examples, model, replace(RECIPE, seed=s)) for s in (1, 2))
    assert not same_weights(one["live"], other["live"])


def test_threads_without_events_give_live_weights_alone(model):
    trees = [tree(n, None, n % 2 == 0) for n in range(4)]
    check_trainable(trees)
    _, networks = trained(read_examples(trees, model.reader, lambda *_: None), model)
    assert list(networks) == ["live"]


def test_vectors_are_read_once(model, monkeypatch):
    trees = [tree(0, None, True, "a text for the cache")]
    first = read_examples(trees, model.reader, lambda *_: None)
    monkeypatch.setattr(model.reader, "sources", lambda texts: pytest.fail("read again"))
    assert torch.equal(read_examples(trees, model.reader, lambda *_: None).sources, first.sources)


def test_one_event_cannot_be_held_out():
    with pytest.raises(TttError, match="once the event a is held out"):
        check_trainable([tree(n, "a", n % 2 == 0) for n in range(10)])
