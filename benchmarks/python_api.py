"""Times the Python API as a notebook calls it, on made-up traffic unlike PHEME.

python -m benchmarks.python_api
"""

from statistics import median

import pandas as pd

import ttt
from benchmarks.commands import traffic
from benchmarks.results import save
from benchmarks.timing import seconds

SOURCE_SHARE, WORDS = 0.05, 20
REPEATS = 20


def main() -> None:
    few, many = (list(traffic(posts, SOURCE_SHARE, WORDS)) for posts in (10, 50_000))
    frame = pd.DataFrame(many)
    first = seconds(lambda: ttt.score(few))  # This imports torch and loads the model.
    later = median(seconds(ttt.score, few) for _ in range(REPEATS))
    pipeline = ttt.Pipeline()
    adding = [seconds(pipeline.add, post) for post in many[:5000]]
    figures = {
        "seconds to score 10 posts, the first time": round(first, 1),
        "ms to score 10 posts again": round(1e3 * later, 1),
        "seconds to read a DataFrame of 50,000 posts": round(seconds(ttt.read, frame), 1),
        "seconds to score them as dicts": round(seconds(ttt.score, many), 1),
        "seconds to score them as a DataFrame": round(seconds(ttt.score, frame), 1),
        "ms to add one post, over the first 1,000": round(sum(adding[:1000]), 2),
        "ms to add one post, over the fifth 1,000": round(sum(adding[4000:]), 2),
    }
    save("python_api", figures)


if __name__ == "__main__":
    main()
