"""Labelled threads as vectors. Reading the texts is most of training's time, so it is cached."""

import hashlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import safetensors.torch
import torch
from torch import Tensor

from ttt_core.cache import cache_folder, replacing
from ttt_core.causal.windows import Layout, Stretch
from ttt_core.config import event_key
from ttt_core.steps import Tree
from ttt_core.text.cleaning import clean, fingerprint
from ttt_core.text.reader import Reader

MAX_POSTS = 64  # Training reads no further into a thread. 97% of PHEME's threads end sooner.
CHUNK = 256  # Threads in each cache file. An interrupted run keeps the files that it finished.


@dataclass
class Examples:
    """T labelled threads as vectors. Indexing it with a mask or with rows gives a subset."""

    sources: Tensor  # [T, S]
    posts: list[Tensor]  # T of [n, P]
    parents: list[list[int]]
    labels: np.ndarray  # [T] True for a rumour
    events: np.ndarray  # [T] empty for a thread that names none
    fingerprints: np.ndarray  # [T]

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: np.ndarray) -> "Examples":
        rows = np.arange(len(self))[rows]
        return Examples(
            self.sources[rows],
            [self.posts[row] for row in rows],
            [self.parents[row] for row in rows],
            self.labels[rows],
            self.events[rows],
            self.fingerprints[rows],
        )

    def inputs(self, k: int) -> tuple[Tensor, Tensor, Layout]:
        stretches = [Stretch(0, parents) for parents in self.parents]
        return self.sources, torch.cat(self.posts), Layout.of(stretches, k, self.sources.device)


def balancing_weights(events: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """A weight for each thread, such that each class of each event weighs the same in total.

    A network then gains nothing from learning to recognise an event's topic.
    """
    return equal_group_weights(np.char.add(events, labels.astype(str)))


def equal_group_weights(groups: np.ndarray) -> np.ndarray:
    _, group, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    return np.asarray(len(groups) / len(sizes) / sizes[group])


def events_of(trees: Sequence[Tree]) -> np.ndarray:
    """Each thread's event. All the spellings of one event become the first that was seen."""
    spellings = {event_key(tree.event or ""): tree.event or "" for tree in reversed(trees)}
    return np.array([spellings[event_key(tree.event or "")] for tree in trees])


def read_examples(
    trees: Sequence[Tree], reader: Reader, on_progress: Callable[[int, int], None]
) -> Examples:
    threads = [tree.posts[:MAX_POSTS] for tree in trees]
    sources, posts = [], []
    for start in range(0, len(threads), CHUNK):
        chunk = threads[start : start + CHUNK]
        sources.append(_cached(reader, reader.sources, [thread[0].text for thread in chunk]))
        posts.append(_cached(reader, reader.posts, [p.text for thread in chunk for p in thread]))
        on_progress(start + len(chunk), len(threads))
    return Examples(
        torch.cat(sources),
        list(torch.cat(posts).split([len(thread) for thread in threads])),
        [[post.parent for post in thread] for thread in threads],
        np.array([bool(tree.is_rumour) for tree in trees]),
        events_of(trees),
        np.array([fingerprint(tree.id, tree.posts[0].text) for tree in trees]),
    )


def _cached(reader: Reader, read: Callable[[Sequence[str]], Tensor], texts: list[str]) -> Tensor:
    config = reader.config
    encoders = config.source_encoders if read == reader.sources else config.reply_encoders
    identities = [encoder.identity() for encoder in encoders]
    recipe = repr((identities, config.cues, config.max_tokens, list(map(clean, texts))))
    path = cache_folder() / "vectors" / f"{hashlib.sha256(recipe.encode()).hexdigest()}.safetensors"
    with suppress(OSError, safetensors.SafetensorError):
        return safetensors.torch.load_file(path)["vectors"].to(reader.device)
    vectors = read(texts)
    with suppress(OSError), replacing(path) as draft:
        draft.write_bytes(safetensors.torch.save({"vectors": vectors}))
    return vectors
