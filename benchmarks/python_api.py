"""Times the Python API as a notebook calls it, on made-up traffic unlike PHEME.

python -m benchmarks.python_api
"""

import subprocess
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import pandas as pd

import ttt
from benchmarks.commands import traffic, write_jsonl
from benchmarks.results import save
from benchmarks.timing import seconds

SOURCE_SHARE, WORDS = 0.05, 20
REPEATS = 20


def main() -> None:
    few, many = (list(traffic(posts, SOURCE_SHARE, WORDS)) for posts in (10, 50_000))
    frame = pd.DataFrame(many)
    # This process has imported torch already, so a first call is timed in a new one.
    program = [sys.executable, "-c", f"import ttt; ttt.score({few!r})"]
    first = seconds(subprocess.check_call, program)
    ttt.score(few)
    later = median(seconds(ttt.score, few) for _ in range(REPEATS))
    pipeline = ttt.Pipeline()
    adding = [seconds(pipeline.add, post) for post in many[:5000]]
    with TemporaryDirectory() as folder:
        write_jsonl(file := Path(folder, "posts.jsonl"), many)
        reading = seconds(ttt.read, file)
    figures = {
        "seconds to import ttt and score 10 posts": round(first, 1),
        "ms to score 10 posts again": round(1e3 * later, 1),
        "seconds to read a file of 50,000 posts": round(reading, 1),
        "seconds to score them as dicts": round(seconds(ttt.score, many), 1),
        "seconds to score them as a DataFrame": round(seconds(ttt.score, frame), 1),
        "ms to add one post, over the first 1,000": round(sum(adding[:1000]), 2),
        "ms to add one post, over the fifth 1,000": round(sum(adding[4000:]), 2),
    }
    save("python_api", figures)


if __name__ == "__main__":
    main()
