"""The settings of grouping and risk. Each held-out event has a set that was chosen without it."""

from functools import cache
from pathlib import Path

from msgspec import Struct, json

from ttt_core.config import LIVE_WEIGHTS

FILE = Path(__file__).parent / "tuning.json"  # `python -m benchmarks.tune_claims` writes it.


class Tuning(Struct, frozen=True):
    """The numbers that `Claims` uses for the scores of one set of weights."""

    join_at: float  # A thread joins a claim only if it is at least this close to it.
    fading: float  # How much closeness a claim loses with the time since its last thread.
    sharpness: float  # How much more a close claim counts in a risk than a distant one.
    own_weight: float  # The weight of a thread's own score, against those of other threads.
    others_share: float  # The largest share that other threads can have in a thread's risk.
    model_weight: float  # The weight of all the scores together, against one verdict.


@cache
def tuning_for(weights: str) -> Tuning:
    sets = json.decode(FILE.read_bytes(), type=dict[str, Tuning])
    return sets.get(weights.partition("/")[2], sets[LIVE_WEIGHTS])
