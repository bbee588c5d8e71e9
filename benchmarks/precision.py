"""What int8 costs: all of PHEME's scores by the shipped model, beside those in full precision.

python -m benchmarks.precision PATH
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch

from benchmarks.results import save
from replay.evaluation.histories import replay
from replay.evaluation.report import evaluate
from replay.readers import read
from replay.trees import trees
from stream.detector.detector import Detector
from stream.settings import Settings
from ttt_core.files import load_model
from ttt_core.training.examples import read_examples


def main(data: Path) -> None:
    exact: Any = load_model(exact=True)
    # Training's cache has the sources' vectors in full precision, and saves minutes.
    threads = trees(read(data))
    cached = read_examples(threads, exact.reader, lambda *_: None).sources
    rows = {tree.posts[0].text: row for row, tree in enumerate(threads)}
    exact.reader.sources = lambda texts, _: cached[
        torch.tensor([rows[t] for t in texts], dtype=int)
    ]

    figures, scores = {}, []
    for name, model in {"exact": exact, "int8": load_model()}.items():
        detector = Detector(model, Settings().max_wait)
        histories = replay(read(data), detector, lambda *_: None).histories
        end = evaluate(histories, 1)["with_replies"]["model"]["end"]["mean"]
        figures[name] = {metric: end[metric] for metric in ("accuracy", "macro_f1", "auc")}
        scores.append(np.array([s.probability for history in histories for s in history.scores]))
    moved = abs(scores[0] - scores[1])
    figures["difference"] = {"mean": round(moved.mean(), 4), "largest": round(moved.max(), 4)}
    save("precision", figures)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
