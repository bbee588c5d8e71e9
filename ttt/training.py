"""Trains a model on a recording's labelled threads, and saves it. `ttt train` runs this."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from replay.recording import Recording
from replay.trees import trees
from ttt.reading import OnNote
from ttt_core.config import Card, Encoder, NetworkConfig, PaperConfig, ReaderConfig
from ttt_core.files import check_writable, find_device, save_model
from ttt_core.paper.training import PaperRecipe, train_paper
from ttt_core.paper.words import BERT, Words
from ttt_core.steps import Tree
from ttt_core.text.cues import ENGLISH_CUES
from ttt_core.text.reader import Reader
from ttt_core.training import folds
from ttt_core.training.examples import read_examples
from ttt_core.training.fit import Recipe

# Takes a task's title, and gives a block that yields a function for reporting how much is done.
Progress = Callable[[str], AbstractContextManager[Callable[[int, int], None]]]


@dataclass
class Training:
    """One run of training: what to train, and whom to tell how it goes."""

    network: NetworkConfig
    encoders: Mapping[str, tuple[Encoder, ...]]  # The fields of ReaderConfig to override.
    recipe: Mapping[str, int]  # The fields of the recipe to override.
    device: str
    on_note: OnNote
    progress: Progress

    def run(self, recording: Recording, out: Path, overwrite: bool) -> list[str]:
        """Write the model to `out`. Returns the name of each set of weights."""
        threads = trees(recording)
        labelled = [tree for tree in threads if tree.is_rumour is not None]
        folds.check_trainable(labelled)
        check_writable(out, overwrite)
        self.on_note(f"Training on the {len(labelled):,} of {len(threads):,} threads with a label.")
        card, networks = self._fit(labelled, find_device(self.device))
        reader = card.reader.model_copy(update={"languages": recording.labelled_languages()})
        save_model(out, card.model_copy(update={"reader": reader}), networks)
        return list(networks)

    def _fit(self, threads: list[Tree], device: torch.device) -> tuple[Card, dict[str, Any]]:
        if isinstance(self.network, PaperConfig):
            with self.progress("Training (the same command resumes it)") as advance:
                recipe = PaperRecipe(**self.recipe)
                return train_paper(threads, Words(BERT, device), self.network, recipe, advance)
        reader = Reader(
            ReaderConfig.model_validate({"cues": ENGLISH_CUES, **self.encoders}), device
        )
        with self.progress("Reading threads") as advance:
            examples = read_examples(threads, reader, advance)
        with self.progress("Training networks") as advance:
            return folds.train(
                examples, reader.config, self.network, Recipe(**self.recipe), advance
            )
