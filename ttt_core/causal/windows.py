"""Lays out many threads' new posts as flat index tensors: who attends to whom, in which window."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

ABSENT = -1


class Stretch(NamedTuple):
    """Consecutive posts of one thread from the number `start`, given by their parents' numbers."""

    start: int
    parents: Sequence[int]
    context: Mapping[int, int] = {}  # Earlier posts' numbers, each with its parent's.


def context_of(start: int, parents: Sequence[int], k: int) -> set[int]:
    """The source, the parents, and the earlier posts of the window that is still open."""
    wanted = {0, *parents, *range(start - start % k, start)}
    return {number for number in wanted if number < start}


@dataclass
class Layout:
    """Index tensors that let the network process many threads' new posts in one pass.

    A row is a post. The N new posts come first, thread after thread, and then the context posts.
    """

    thread: Tensor  # [N]
    number: Tensor  # [N]
    links: Tensor  # [N, k + 2] rows of itself, its parent, the source, and earlier siblings
    rounds: list[tuple[Tensor, Tensor]]  # each thread's t-th window: threads [B], rows [B, k]

    @classmethod
    def of(cls, stretches: Sequence[Stretch], k: int, device: torch.device) -> "Layout":
        new = [
            (thread, number, parent, number // k - stretch.start // k)
            for thread, stretch in enumerate(stretches)
            for number, parent in enumerate(stretch.parents, stretch.start)
        ]
        old = [
            (thread, number, parent, 0)
            for thread, stretch in enumerate(stretches)
            for number, parent in stretch.context.items()
        ]
        thread, number, parent, turn = np.array(new + old).T
        links = _links(thread, number, parent, len(new), k)
        thread, number, turn = thread[: len(new)], number[: len(new)], turn[: len(new)]

        windows, window = np.unique(turn * len(stretches) + thread, return_inverse=True)
        rows = np.full((len(windows), k), ABSENT)
        rows[window, number % k] = np.arange(len(new))
        sizes = np.bincount(windows // len(stretches)).tolist()

        def tensor(array: np.ndarray) -> Tensor:
            return torch.as_tensor(array, device=device)

        owners = tensor(windows % len(stretches)).split(sizes)
        rounds = list(zip(owners, tensor(rows).split(sizes), strict=True))
        return cls(tensor(thread), tensor(number), tensor(links), rounds)


def _links(
    thread: np.ndarray, number: np.ndarray, parent: np.ndarray, new: int, k: int
) -> np.ndarray:
    keys = thread << 32 | number
    order = keys.argsort()

    def rows_of(numbers: np.ndarray) -> np.ndarray:
        return np.asarray(order[keys[order].searchsorted(thread[:new, None] << 32 | numbers)])

    own, own_parent = number[:new, None], parent[:new, None]
    family = rows_of(np.hstack([own, own_parent, np.zeros_like(own)]))
    earlier = own - np.arange(1, k)
    in_window = (earlier > 0) & (earlier // k == own // k)
    neighbours = rows_of(np.where(in_window, earlier, own))
    siblings = np.where(in_window & (parent[neighbours] == own_parent), neighbours, ABSENT)
    return np.hstack([family, siblings])
