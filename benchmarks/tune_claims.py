"""Chooses the claims' numbers for the live weights, and for each held-out event without it.

To be quick, a thread tells its claim only its first and its last score.

python -m benchmarks.tune_claims PATH
"""

import sys
from itertools import product
from pathlib import Path

import numpy as np
from msgspec import json, structs

from replay.evaluation.claims import b_cubed
from replay.evaluation.histories import History, replay
from replay.evaluation.metrics import measure
from replay.evaluation.simulated_desk import VERDICT_DELAY, gets_a_verdict
from replay.readers import read
from stream.alerter.claims.claims import Claims
from stream.alerter.claims.tuning import FILE, Tuning
from stream.detector.detector import Detector
from stream.stores.sqlite_store import SqliteStore
from stream.stores.transaction import Transaction
from ttt_core.files import load_model
from ttt_core.training.splits import weights_to_train

LEAST_PRECISION = 0.72  # This leaves a margin over the aim, which is 0.70 on unseen events.
BASE = Tuning(0.2, 0.1, 10, 0.1, 0.6, 0.5)
GROUPINGS = [
    structs.replace(BASE, join_at=j, fading=f) for j, f in product((0.18, 0.2, 0.22), (0.07, 0.1))
]
SHARPNESS = (10, 14, 18)
BLENDS = list(product((0.02, 0.06, 0.2), (0.5, 0.7), (0.1, 0.2, 0.5)))

JOIN, SCORE, VERDICT = range(3)


def play(
    threads: list[History], tunings: list[Tuning], share: float
) -> tuple[list[str], np.ndarray]:
    """Each thread's claim, and its last risk under each of some tunings that group alike."""
    moments = []
    for n, thread in enumerate(threads):
        began, last = thread.scores[0].at, thread.scores[-1]
        if gets_a_verdict(thread.source.id, share):
            last = [score for score in thread.scores if score.at < began + VERDICT_DELAY][-1]
            moments.append((began + VERDICT_DELAY, VERDICT, n, last))
        moments += [(began, JOIN, n, thread.scores[0]), (last.at, SCORE, n, last)]
    claims, members, risks = (
        Claims(Transaction(SqliteStore())),
        {},
        np.zeros((len(tunings), len(threads))),
    )
    for at, kind, n, score in sorted(moments, key=lambda moment: moment[:3]):
        if kind == JOIN:
            members[n] = claims.join(
                score.thread_id, threads[n].source.text, at.timestamp(), tunings[0]
            )
        claims.update(
            members[n], score.probability, threads[n].is_rumour if kind == VERDICT else None
        )
        if kind == SCORE:
            risks[:, n] = [claims.risk(members[n], tuning)[0] for tuning in tunings]
    return [members[n].claim for n in range(len(threads))], risks


def grouping(threads: list[History], tuning: Tuning) -> list[float]:
    groups, _ = play(threads, [tuning], 0)
    known = [
        (group, thread.claim) for group, thread in zip(groups, threads, strict=True) if thread.claim
    ]
    found = b_cubed(*zip(*known, strict=True))
    return [found["precision"], found["f1"]]


def merits(threads: list[History], tunings: list[Tuning]) -> np.ndarray:
    """For each tuning, the sum of its AUC and macro-F1, both with verdicts and without."""
    labels, once = np.array([thread.is_rumour for thread in threads]), np.ones((1, len(threads)))
    found = [
        [measure(labels, r, once) for r in play(threads, tunings, share)[1]] for share in (0, 0.1)
    ]
    return np.sum([[m["auc"][0] + m["macro_f1"][0] for m in row] for row in found], axis=0)


def main(data: Path) -> None:
    histories = replay(read(data), Detector(load_model(), 60), lambda *_: None).histories
    names = np.array(sorted({history.event for history in histories}))
    events = [[history for history in histories if history.event == name] for name in names]
    grouped = np.array([[grouping(threads, tuning) for threads in events] for tuning in GROUPINGS])
    chosen, tried = {}, {}
    for name, known in weights_to_train(names).items():
        precision, f1 = grouped[:, known].mean(1).T
        base = GROUPINGS[int(np.argmax(np.where(precision >= LEAST_PRECISION, f1, precision - 1)))]
        if base not in tried:
            sets = [
                [Tuning(base.join_at, base.fading, s, *blend) for blend in BLENDS]
                for s in SHARPNESS
            ]
            found = np.hstack([[merits(threads, some) for threads in events] for some in sets])
            tried[base] = [tuning for some in sets for tuning in some], found
        tunings, found = tried[base]
        chosen[name] = tunings[int(found[known].mean(0).argmax())]
    FILE.write_bytes(json.format(json.encode(chosen), indent=1) + b"\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
