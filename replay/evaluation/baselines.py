"""What a model has to beat. Each is fitted on the recording's other events."""

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from replay.evaluation.histories import History
from ttt_core.text.cleaning import clean
from ttt_core.training.examples import balancing_weights
from ttt_core.training.splits import held_out_folds


def baselines(histories: list[History]) -> dict[str, np.ndarray]:
    """Each baseline's probability for each thread. Fitting one takes both classes."""
    labels = np.array([history.is_rumour for history in histories])
    events = np.array([history.event for history in histories])
    texts = np.array([clean(history.source.text) for history in histories], object)
    if min(labels.sum(), (~labels).sum()) < 2:
        return {}
    majority, tfidf = np.zeros((2, len(histories)))
    for held_out in held_out_folds(events, labels, most=20):
        known = ~held_out
        majority[held_out] = labels[known].mean()
        model = make_pipeline(
            # A text is never empty to this pattern, so there is always a vocabulary.
            TfidfVectorizer(token_pattern=r"\w+|[^\w\s]|^$", ngram_range=(1, 2), sublinear_tf=True),
            LogisticRegression(C=4),
        )
        weights = balancing_weights(events[known], labels[known])
        model.fit(texts[known], labels[known], logisticregression__sample_weight=weights)
        tfidf[held_out] = model.predict_proba(texts[held_out])[:, 1]
    return {"majority": majority, "tfidf": tfidf}
