import json

import numpy as np
import pytest
from sklearn import metrics as sklearn

from replay.evaluation.backtest import backtest_thresholds
from replay.evaluation.baselines import baselines
from replay.evaluation.claims import b_cubed
from replay.evaluation.histories import History, Replayed, replay, unseen
from replay.evaluation.metrics import measure, resample
from replay.evaluation.plots import save_plots
from replay.evaluation.report import evaluate
from replay.evaluation.simulated_desk import through_the_alerter
from replay.readers import read
from replay.recording import Recording
from stream.detector.detector import Detector
from stream.messages import Score, Source
from tests.threads import WAIT, at, plain_trees, post
from ttt_core.errors import TttError


def history(id, event, is_rumour, moments, text="", start=0):
    """`moments` are (posts, seconds after the source, probability)."""
    fixed = {"thread_id": id, "revision": 0, "window": 0, "provisional": True, "model": "m/live"}
    scores = [
        Score(id=f"{id}/0/{posts}", posts=posts, at=at(start + seconds), probability=p, **fixed)
        for posts, seconds, p in moments
    ]
    scores[:1] = [score.model_copy(update={"source": Source(text=text)}) for score in scores[:1]]
    return History(post(id, id, seconds=start, text=text), event, is_rumour, scores)


def replayed(histories):
    scores = [score for history in histories for score in history.scores]
    return Replayed(histories, sorted(scores, key=lambda score: score.at))


@pytest.mark.parametrize("seed", range(5))
def test_metrics_agree_with_scikit_learn_on_every_resample(seed):
    random = np.random.default_rng(seed)
    labels = random.random(80) < 0.4
    probabilities = (0.3 * labels + 0.7 * random.random(80)).round(1)  # with ties
    counts = resample(np.arange(80) % 2, 3, seed)
    found = measure(labels, probabilities, counts)
    for row, count in enumerate(counts.astype(int)):
        y, p = labels.repeat(count), probabilities.repeat(count)
        precision, recall, f1, _ = sklearn.precision_recall_fscore_support(y, p >= 0.5)
        bins = np.minimum(p * 10, 9).astype(int)
        expected = {
            "accuracy": sklearn.accuracy_score(y, p >= 0.5),
            "macro_f1": f1.mean(),
            "auc": sklearn.roc_auc_score(y, p),
            "calibration_error": sum(
                (bins == b).mean() * abs(p[bins == b].mean() - y[bins == b].mean())
                for b in set(bins)
            ),
        }
        for index, side in enumerate(["non_rumour", "rumour"]):
            for name, values in {"precision": precision, "recall": recall, "f1": f1}.items():
                expected[f"{side}_{name}"] = values[index]
        assert {name: v[row] for name, v in found.items()} == pytest.approx(expected, abs=1e-5)


def test_a_checkpoint_knows_nothing_later():
    thread = history("t", "a", True, [(1, 0, 0.1), (8, 300, 0.2), (9, 301, 0.3)])
    assert [thread.after_posts(n) for n in (1, 7, 8, 32)] == [0.1, 0.1, 0.2, 0.3]
    assert [thread.after_minutes(n) for n in (4, 5, 6)] == [0.1, 0.2, 0.3]


def test_events_weigh_equally_and_one_with_a_single_class_is_only_listed(tmp_path):
    def thread(n, event, is_rumour, final):
        return history(f"{event}{n}", event, is_rumour, [(1, 0, 0.5), (2, 9, final)])

    histories = [thread(n, "big", n % 2 == 0, 0.9 - 0.8 * (n % 2)) for n in range(30)]
    histories += [thread(n, "small", n % 2 == 0, 0.1) for n in range(10)]
    histories += [thread(n, "lopsided", True, 0.9) for n in range(10)]
    histories += [history("alone", "big", True, [(1, 0, 0.9)])]
    report = evaluate(histories, resamples=50)

    subset, end = report["with_replies"], report["with_replies"]["model"]["end"]
    assert (subset["threads"], report["all"]["threads"]) == (50, 51)
    assert (end["mean"]["accuracy"], end["pooled"]["accuracy"]) == (75, 90)
    assert end["mean"]["intervals"]["accuracy"][0] < 75 < end["mean"]["intervals"]["accuracy"][1]
    assert (end["events"]["lopsided"]["auc"], end["events"]["lopsided"]["accuracy"]) == (None, 100)
    assert subset["auc_from_replies"]["auc"] == 25
    assert list(subset["baselines"]) == ["majority", "tfidf", "source_only"]
    json.dumps(report, allow_nan=False)
    assert all(file.read_bytes().startswith(b"\x89PNG") for file in save_plots(report, tmp_path))


def test_a_single_thread_is_reported_and_drawn(tmp_path):
    report = evaluate([history("t", "a", True, [(1, 0, 0.9)])], resamples=5)
    assert report["all"]["model"]["end"]["pooled"]["accuracy"] == 100
    assert len(save_plots(report, tmp_path)) == 2


def test_baselines_never_see_the_event_that_they_judge():
    # The word that marks a rumour in one event marks the opposite in the other.
    histories = [
        history(f"{event}{n}", event, (n % 2 == 0) == (event == "a"), [], ["fire", "rain"][n % 2])
        for event in "ab"
        for n in range(10)
    ]
    said = baselines(histories)["tfidf"] > 0.5
    assert said.tolist() == [not history.is_rumour for history in histories]


def test_a_backtest_by_hand():
    histories = [
        history("late", "a", True, [(1, 0, 0.6), (3, 120, 0.8), (9, 999, 0.9)]),
        history("missed", "a", True, [(1, 0, 0.2)]),
        history("wrong", "a", False, [(1, 0, 0.8), (2, 60, 0.1)], start=10**6),
    ]
    default, low = backtest_thresholds(replayed(histories), [0.1], lambda weights: 0.7)[
        "thresholds"
    ]
    assert default == {
        "threshold": "default",
        "alerts": 2,
        "alerts_per_hour": 1,
        "resolved": 1,
        "notifications": 2,
        "claims_reached": None,
        "precision": 50,
        "recall": 50,
        "median_delay_seconds": 120,
        "p90_delay_seconds": 120,
        "replies_to_come": 75,
    }
    assert (low["recall"], low["median_delay_seconds"]) == (100, 0)


def test_histories_are_the_detectors_own_scores(model):
    posts = [post("t", event="Ferguson"), post("a", seconds=5), post("u", "u", seconds=9)]
    recording = Recording(posts)
    recording.is_rumour["t"] = True
    unseen(recording, lambda source: False)
    [found] = replay(recording, Detector(model, WAIT), lambda *_: None).histories
    afresh = model.score_from_scratch(plain_trees(posts)["t"])
    assert [score.probability for score in found.scores] == pytest.approx(afresh, abs=1e-4)
    assert found.scores[0].model.endswith("/without-ferguson")


def test_training_threads_are_recognised_without_their_event(model, pheme_archive):
    recording = read(pheme_archive)
    kept = unseen(recording, lambda source: model.has_seen(source.id, source.text, source.event))
    assert len(kept.is_rumour) == 5802
    with pytest.raises(TttError, match="trained on every one"):
        unseen(recording, lambda source: model.has_seen(source.id, source.text, None))


def test_b_cubed_by_hand():
    found = b_cubed("aaab", "xxyy")
    assert (found["precision"], found["recall"]) == pytest.approx((2 / 3, 3 / 4))


def test_a_verdict_helps_later_threads_and_never_its_own():
    moments = [(1, 0, 0.5), (2, 899, 0.5), (3, 901, 0.5)]
    starts = {"first": 0, "later": 1000}
    run = replayed([history(n, "a", True, moments, "dam burst", s) for n, s in starts.items()])
    outputs = through_the_alerter(run.updates, run.labels, lambda weights: 1, verdicts=1)
    risks = {score.id: score.risk for score in outputs}
    assert risks.keys() == {f"{name}/0/{posts}" for name in starts for posts in (1, 2)}
    assert risks["first/0/2"] == 0.5 < risks["later/0/1"]
