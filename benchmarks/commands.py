"""Times the commands as a user runs them, start-up included, on made-up traffic unlike PHEME.

python -m benchmarks.commands
"""

import csv
import json
import os
import subprocess
from collections.abc import Iterator
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.results import save
from benchmarks.timing import seconds
from replay.readers import read
from tests.servers import ROOT, TTT, ttt
from tests.threads import at
from ttt_core.cache import cache_folder

STORY = [
    json.loads(line)["text"] for line in (ROOT / "replay/story.jsonl").read_text().splitlines()
]
WORDS = " ".join(STORY).split()


def traffic(posts: int, source_share: float, words: int) -> Iterator[dict[str, Any]]:
    dice, sources = Random(0), []
    for n in range(posts):
        if not sources or dice.random() < source_share:
            sources.append(thread := str(n))
        else:
            thread = dice.choice(sources[-500::10])  # Most sources then get no reply.
        text = " ".join(dice.choices(WORDS, k=words))
        yield {"id": str(n), "thread_id": thread, "created_at": at(n).isoformat(), "text": text}


def labelled(posts: int, name: str) -> Iterator[dict[str, Any]]:
    """Give the threads random labels, in three events. Only the timing is meaningful."""
    dice = Random(name)
    for row in traffic(posts, 0.05, 20):
        if row["id"] == row["thread_id"]:
            label = dice.choice(["rumour", "non-rumour"])
            row |= {"label": label, "event": f"{name}-{dice.randrange(3)}"}
        yield row


def write_jsonl(path: Path, rows: Any) -> None:
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


def write_csv(path: Path, rows: Any) -> None:
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, ["id", "thread_id", "created_at", "text"])
        writer.writeheader()
        writer.writerows(rows)


def write_x(path: Path, rows: Any) -> None:
    def status(row: dict[str, Any]) -> dict[str, Any]:
        parent = None if row["id"] == row["thread_id"] else row["thread_id"]
        created = f"{at(int(row['id'])):%a %b %d %H:%M:%S +0000 %Y}"
        return {
            "id_str": row["id"],
            "in_reply_to_status_id_str": parent,
            "created_at": created,
            "text": row["text"],
        }

    write_jsonl(path, map(status, rows))


def write_reddit(path: Path, rows: Any) -> None:
    fields = (
        {
            "id": r["id"],
            "link_id": r["thread_id"],
            "created_utc": 1.5e9 + int(r["id"]),
            "body": r["text"],
        }
        for r in rows
    )
    write_jsonl(path, fields)


def first_score() -> None:
    with subprocess.Popen([TTT, "demo", "--json"], stdout=subprocess.PIPE) as demo:
        assert demo.stdout
        demo.stdout.readline()
        demo.kill()


def main() -> None:
    first_score()
    figures: dict[str, Any] = {
        "seconds to ttt --help": round(seconds(ttt, "--help"), 2),
        "seconds to the demo's first score": round(seconds(first_score), 1),
    }
    shapes = {
        "half are sources": (2000, 0.5, 20),
        "one viral thread": (30_000, 0, 20),
        "long comments": (10_000, 0.02, 300),
    }
    with TemporaryDirectory() as folder:
        # Training must find no vectors in the cache.
        Path(folder, "encoders").symlink_to(cache_folder() / "encoders")
        os.environ["TTT_CACHE"] = folder
        path = Path(folder, "posts")
        for write in (write_jsonl, write_csv, write_x, write_reddit):
            write(path, traffic(50_000, 0.05, 20))
            name = write.__name__.removeprefix("write_")
            figures[f"posts a second, reading {name}"] = round(
                50_000 / seconds(lambda: list(read(path)))
            )
        for name, shape in shapes.items():
            write_jsonl(path, traffic(*shape))
            figures[f"ttt replay, {name}"] = {
                "posts": shape[0],
                "seconds": round(seconds(ttt, "replay", path, "--json"), 1),
            }
        for posts in (1000, 15_000):
            write_jsonl(path, labelled(posts, str(posts)))
            for words in (["train", "--out", f"{folder}/{posts}"], ["evaluate"], ["backtest"]):
                name = f"seconds to {words[0]}, {posts:,} posts"
                figures[name] = round(seconds(ttt, *words, path), 1)
    save("commands", figures)


if __name__ == "__main__":
    main()
