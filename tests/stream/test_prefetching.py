"""Prefetching changes how many trips a batch makes to the store, and nothing else."""

from random import Random
from unittest.mock import patch

import pytest

from stream.decisions.messages import Separation, Subscription, Verdict
from stream.messages import Flush, Tick
from stream.stores.read_cache import ReadCache
from tests.conftest import switch_prefetching_off
from tests.threads import at, busy_stream, everything_in, pipeline, random_batches, watching_all


def play(model, seed):
    """The outputs and the whole store after each batch, and how many reads that took."""
    dice, decisions, seen = Random(seed), watching_all(), []
    clock = dice.choice([None, "replay"])
    messages = busy_stream(dice)
    for message in dice.sample(messages, 10):
        messages.insert(messages.index(message), Tick(at=message.at))
    messages = [
        m.model_copy(update={"replay": clock}) for m in [*messages, Flush(), Tick(at=at(10**4))]
    ]
    stages = pipeline(model, decisions=decisions, expire_after=dice.choice([100, 1000]))
    with patch.object(stages.store, "read", wraps=stages.store.read) as read:
        for batch in random_batches(messages, dice):
            thread, word = f"t{dice.randrange(6)}", dice.choice(["fake", "police", "omg"])
            choices = [
                Verdict(thread_id=thread, label="rumour"),
                Separation(thread_id=thread),
                Subscription(name=word, words=[word]),
            ]
            decisions.apply(dice.sample(choices, dice.random() < 0.3))
            seen.append((stages.process(batch), everything_in(stages.store)))
    return seen, read.call_count


@pytest.mark.counts_trips
@pytest.mark.parametrize("seed", range(12))
def test_without_prefetching_the_outputs_and_the_store_are_the_same(
    touchy_model, seed, monkeypatch
):
    expected, few_reads = play(touchy_model, seed)
    switch_prefetching_off(monkeypatch)
    got, many_reads = play(touchy_model, seed)
    assert got == expected
    assert any(outputs for outputs, _ in got)
    assert many_reads > few_reads


@pytest.mark.parametrize("error", [-200, 200, float("inf")])
def test_a_wrong_guess_of_the_time_fires_the_same_timers(touchy_model, error, monkeypatch):
    expected = [play(touchy_model, seed)[0] for seed in range(3)]
    expect_ranks = ReadCache.expect_ranks
    monkeypatch.setattr(
        ReadCache,
        "expect_ranks",
        lambda cache, index, time: expect_ranks(cache, index, time + error),
    )
    assert [play(touchy_model, seed)[0] for seed in range(3)] == expected
