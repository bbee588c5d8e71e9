from random import Random

import pytest

from replay.player import Player
from stream.messages import Post, Tick
from tests.threads import assert_same, pipeline, post, random_posts


class FakeClock:
    time = 0.0

    def sleep(self, seconds):
        self.time += seconds + 1e-9

    def player(self, posts, speed):
        return Player(posts, speed, now=lambda: self.time, sleep=self.sleep)


@pytest.mark.parametrize("speed", [10, 200, 1e6])
def test_speed_changes_neither_the_results_nor_their_order(touchy_model, speed):
    posts = random_posts(Random(3))

    def play(player):
        running = pipeline(touchy_model)
        return [output for batch in player for output in running.process(batch)]

    paced, at_once = play(FakeClock().player(posts, speed)), play(Player(posts))
    assert [output.id for output in paced] == [output.id for output in at_once]
    assert_same(paced, at_once)


def test_posts_come_on_time_with_ticks_between_and_long_silences_cut():
    clock = FakeClock()
    posts = [post(str(seconds), seconds=seconds) for seconds in (0, 60, 660, 10**7)]
    sent = [(message, clock.time) for batch in clock.player(posts, 60) for message in batch]
    times = [time for message, time in sent if isinstance(message, Post)]
    assert times == pytest.approx([0, 1, 11, 71])
    assert any(isinstance(message, Tick) and 1 < time < 11 for message, time in sent)
    stamps = [message.at for message, _ in sent[:-1]]
    assert stamps == sorted(stamps)
