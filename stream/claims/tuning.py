"""The claims' few numbers. As with weights, each held-out event has a set chosen without it."""

from functools import cache
from pathlib import Path

from msgspec import Struct, json

from ttt_core.config import LIVE_WEIGHTS

FILE = Path(__file__).parent / "tuning.json"  # python -m benchmarks.tune_claims writes it


class Tuning(Struct, frozen=True):
    join_at: float  # the least closeness to a claim
    fading: float  # closeness lost to a claim's silence
    sharpness: float  # how much more a closer claim counts
    own_weight: float  # of a thread's own score, against other threads'
    others_share: float  # the most that other threads can have of the say
    model_weight: float  # of all the scores, against verdicts


@cache
def tuning_for(weights: str) -> Tuning:
    sets = json.decode(FILE.read_bytes(), type=dict[str, Tuning])
    return sets.get(weights.partition("/")[2], sets[LIVE_WEIGHTS])
