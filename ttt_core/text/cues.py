"""The cheap reader. It looks for cues: words that show a reaction and belong to no topic."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np

# One or two words each, separated by commas.
_ENGLISH = {
    "question": "?",
    "exclamation": "!",
    "link": "http",
    "mention": "@",
    "hashtag": "#",
    "number": "0",
    "quotation": '", “, ”',
    "passes on": "rt, mt, via",
    "asks for a source": "source, sources, link, proof, evidence, citation, according",
    "confirmation": "confirm, confirms, confirmed, confirming, confirmation, unconfirmed, "
    "verify, verified, unverified, verification, official, officially",
    "doubt": "true, really, sure, real, serious, seriously, legit",
    "denial": "false, fake, hoax, lie, lies, lying, liar, untrue, wrong, bullshit, bs, "
    "incorrect, debunked, not true",
    "hearsay": "rumour, rumours, rumor, rumors, speculation, speculate, speculating, alleged, "
    "allegedly, apparent, apparently, reportedly, supposedly, claim, claims, claimed, claiming",
    "report": "report, reports, reported, reporting, say, says, said, saying, heard, hearing, "
    "news, update, updates, updated, breaking",
    "hedge": "maybe, might, possible, possibly, probably, seem, seems, perhaps, could, if",
    "shock": "omg, wow, wtf, oh no, oh my, holy, jesus, whoa, woah, shit, damn, fuck, crazy, "
    "unbelievable",
    "sorrow": "sad, terrible, horrible, awful, tragic, horrific, horrifying, rip, scary",
    "hope": "pray, prayer, prayers, praying, thoughts, hope, hopefully, hoping, safe, god",
    "agreement": "agree, agreed, exactly, well said, yes, right, amen, indeed",
    "praise": "thank, thanks, love, great, good, beautiful, nice, brilliant, awesome, respect",
    "laughter": "lol, lmao, haha, hahaha",
    "you": "you, your, u",
    "I": "i, my, me",
    "we": "we, our, us",
    "they": "they, them, their",
    "he or she": "he, she, his, him, her",
    "negation": "not, no, never, t",
    "asks what": "what, where, who, when, how",
    "asks why": "why",
    "obligation": "should, must, need",
    "past": "was, were, did, had",
    "present": "now, just, yet, still",
}
ENGLISH_CUES = {cue: tuple(phrases.split(", ")) for cue, phrases in _ENGLISH.items()}

_TOKEN = re.compile(r"[^\W\d]+|\S")
_DIGIT = re.compile("[1-9]")


class CueReader:
    """Turns a post into a vector with a 1 for each cue that it contains."""

    def __init__(self, cues: Mapping[str, Sequence[str]]) -> None:
        self.width = len(cues) + 2
        self._columns: defaultdict[str, list[int]] = defaultdict(list)
        for column, phrases in enumerate(cues.values()):
            for phrase in phrases:
                self._columns[phrase].append(column)
        self._openers = {phrase.split()[0] for phrase in self._columns if " " in phrase}

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        """[N, width]: which cues each cleaned text holds, its length, and whether it is empty."""
        marked = []  # The places of the ones, in the flattened result.
        for row, text in enumerate(texts):
            words = _TOKEN.findall(_DIGIT.sub("0", text.lower()))
            if not self._openers.isdisjoint(words):
                words += list(map(" ".join, pairwise(words)))
            found = self._columns.keys() & words
            marked += [row * self.width + c for phrase in found for c in self._columns[phrase]]
        vectors = np.zeros((len(texts), self.width), np.float32)
        vectors.flat[marked] = 1
        lengths = np.array([len(text) for text in texts])
        vectors[:, -2], vectors[:, -1] = np.log1p(lengths.clip(max=140)), lengths < 3
        return vectors
