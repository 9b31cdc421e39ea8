"""Which of the words that a list does not match are likely to be names all the same.

A model that is taught that they are outside learns them by heart. So the vocabulary is divided
into folds, and each word is judged by a model that was told nothing of that word's labels.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from crfner.corpus.sentence import Sentence
from crfner.lazy import cached_property
from crfner.model.decoder import Decoder
from crfner.model.tasks import EntityTask
from crfner.training.data import TrainingData
from crfner.training.loop import fit
from crfner.training.names.matching import capital_is_free
from crfner.training.settings import Settings

_FOLDS = 3
_JUDGE_STEPS = 10_000  # sentences that a judge learns from, in 3 to 20 passes
_FUNCTION_WORD_SHARE, _FUNCTION_WORD_COUNT = 0.001, 20
# Low odds are enough. A word that is wrongly unknown is one example less, but a name that is
# wrongly outside teaches the model to miss its like.
_SUSPECT_ODDS, _LIKELY_ODDS = 0.03, 0.15
_OUT_OF_PLACE = 0.02
_MOST_UNKNOWN = 0.2  # of the unmatched tokens
_UNKNOWN_PER_MATCHED = 3  # tokens, at most
_FEWEST_WORDS = 10  # different ones in matches, from which a judge can tell what names are like
# Capitals mark names if this share of the matched tokens has one, and this share of those that
# have one is matched. With a third of the names, that is about 0.45 in English and 0.1 in German.
_NAMES_WITH_CAPITALS, _CAPITALS_MATCHED = 0.7, 0.2
_MOST_REPEATS = 10  # beyond which a capital alone is not enough: "Monday", "I"


def _numbered(words: Sequence[str]) -> np.ndarray:
    numbers: dict[str, int] = {}
    return np.array([numbers.setdefault(word, len(numbers)) for word in words])


def _forms(sentences: Sequence[Sentence]) -> list[str]:
    """The tokens, without a capital that a common word owes to opening its sentence."""
    small = {token for sentence in sentences for token in sentence.tokens if token.islower()}
    return [
        token.lower() if not capital_is_free(s.tokens, i) and token.lower() in small else token
        for s in sentences
        for i, token in enumerate(s.tokens)
    ]


def _allowing(data: TrainingData, tokens: np.ndarray, labels: np.ndarray) -> TrainingData:
    """With those tokens free to take any of those labels. Both are masks."""
    sets = np.array([labels]) if data.sets is None else np.vstack([data.sets, labels])
    return data.with_gold(np.where(tokens, ~(len(sets) - 1), data.gold).astype(np.int32), sets)


@dataclass(frozen=True, eq=False)
class _Text:
    """The arrays have a value for each token of the corpus, but for `listed`."""

    data: TrainingData
    listed: np.ndarray
    """For each label, whether it is of a type that the list has."""
    matched: np.ndarray
    unmatched: np.ndarray
    """Neither is true of a labelled file's tokens, nor of those that are unknown already."""
    units: np.ndarray
    """One number for all the tokens of a match, and another for each other token."""
    forms: np.ndarray
    words: np.ndarray
    """As `forms`, but without any case."""
    capitals: np.ndarray

    @classmethod
    def of(cls, data: TrainingData, source: str, types: set[str]) -> "_Text":
        task, sentences, gold = data.task, data.train.sentences, data.gold
        assert isinstance(task, EntityTask)
        listed = np.array([kind >= 0 and task.types[kind] in types for kind in task.type_of])
        own = np.repeat([s.source == source for s in sentences], np.diff(data.train.design.starts))
        unmatched = gold == 0
        if data.sets is not None:  # outside, or of a type that only the other files have
            unmatched |= np.isin(~gold, np.flatnonzero(~data.sets[:, listed].any(axis=1)))
        units = np.cumsum((gold <= 0) | task.opens[gold.clip(0)])
        forms = _forms(sentences)
        numbers = _numbered(forms), _numbered([form.lower() for form in forms])
        capitals = np.array([form != form.lower() for form in forms])
        return cls(data, listed, own & (gold > 0), own & unmatched, units, *numbers, capitals)

    def whole_matches(self, tokens: np.ndarray) -> np.ndarray:
        """The matches that have any of these tokens."""
        return self.matched & np.isin(self.units, self.units[tokens])

    def chances(self, unknown: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """Of each token's being in a match, by a model that has seen no label of its word.

        No model is taught that the `unknown` tokens are outside.
        """
        data, counts = self.data, np.bincount(self.words)
        folds = random.integers(_FOLDS, size=len(counts))
        # Without "the" and "of" a model would not know a sentence. They are not names.
        often = counts >= max(_FUNCTION_WORD_COUNT, _FUNCTION_WORD_SHARE * len(self.words))
        folds[often & (2 * np.bincount(self.words, self.matched) < counts)] = -1
        epochs = min(20, max(3, math.ceil(_JUDGE_STEPS / len(data.train.sentences))))
        settings = Settings(epochs=epochs, threshold=0.0)
        chances, anything = np.zeros(len(self.words)), np.ones(len(data.task), bool)
        for fold in range(_FOLDS):
            judged = (folds[self.words] == fold) & (self.matched | self.unmatched)
            hidden = _allowing(data, judged | self.whole_matches(judged) | unknown, anything)
            weights = fit(hidden, settings, seed=int(random.integers(2**31))).weights
            decoder = Decoder.of(data.task, weights.transitions, 0.0)
            parts = (decoder.marginals(*part) for part in data.train.scored_parts(weights))
            found = [part[:, np.flatnonzero(self.listed)].sum(axis=1) for part in parts]
            chances[judged] = np.concatenate(found)[judged]
        return chances

    def odds(self, chances: np.ndarray) -> np.ndarray:
        """For each unmatched token, from its own chance and the mean of its form's."""
        means = np.bincount(self.forms, chances * self.unmatched)[self.forms] / self.counts
        pooled = np.sqrt(chances * means).clip(0, 1 - 1e-6)
        return self.unmatched * pooled / (1 - pooled)

    @cached_property
    def counts(self) -> np.ndarray:
        """How often each token's form is unmatched; at least 1."""
        return np.bincount(self.forms, self.unmatched).clip(1)[self.forms]

    @cached_property
    def repeats(self) -> np.ndarray:
        """What to divide odds by. A list has the common names, so a form that is often repeated and
        yet is in none of them is probably no name."""
        return np.where(np.bincount(self.forms, self.matched)[self.forms], 1, self.counts)

    @cached_property
    def marked(self) -> np.ndarray:
        """The unmatched tokens with a capital, if capitals mark names. In German they do not."""
        both = np.count_nonzero(self.capitals & self.matched)
        mostly = both > _NAMES_WITH_CAPITALS * np.count_nonzero(self.matched)
        others = self.capitals & self.unmatched
        return others & (mostly and both > _CAPITALS_MATCHED * (both + np.count_nonzero(others)))

    def out_of_place(self, chances: np.ndarray) -> np.ndarray:
        """Matches of one word that is plainly a name elsewhere and plainly not here: "lead to"."""
        alone = self.matched & (np.bincount(self.units)[self.units] == 1)
        elsewhere = np.bincount(self.forms, alone & (chances > 0.5))[self.forms] > 0
        return alone & elsewhere & (chances < _OUT_OF_PLACE)

    def beside(self, tokens: np.ndarray) -> np.ndarray:
        """Those next to any of these in a sentence."""
        joined = np.ones(len(tokens) + 1, bool)  # whether each token follows the one before it
        joined[self.data.train.design.starts] = False
        return (np.roll(tokens, 1) & joined[:-1]) | (np.roll(tokens, -1) & joined[1:])


def _strongest(text: _Text, odds: np.ndarray, least: float) -> np.ndarray:
    """If too few tokens were left outside, the model would call everything a name."""
    share = min(_MOST_UNKNOWN, _UNKNOWN_PER_MATCHED * text.matched.sum() / text.unmatched.sum())
    return odds > max(least, float(np.quantile(odds[text.unmatched], 1 - share)))


def _judged(text: _Text, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The tokens that are likely names, and the matches that are not."""
    marked, nothing = text.marked & (text.repeats <= _MOST_REPEATS), np.zeros_like(text.matched)
    if len(np.unique(text.words[text.matched])) < _FEWEST_WORDS or not text.unmatched.any():
        return marked, nothing
    # The first judges take every unlisted name for outside. So they give a sure name only the
    # chance c of its being listed, and the odds that an unmatched token is a name are their odds
    # times (1 - c) / c (Elkan and Noto, 2008). The surest of the matches show what c is.
    random = np.random.default_rng(seed)
    chances = text.chances(nothing, random)
    coverage = np.clip(np.quantile(chances[text.matched], 0.9), 0.01, 0.99)
    missing = (1 - coverage) / coverage
    suspects = _strongest(text, missing * text.odds(chances) / np.sqrt(text.counts), _SUSPECT_ODDS)
    # The second judges are not misled by those, and draw a sharper line.
    chances = text.chances(marked | suspects, random)
    likely = _strongest(text, missing * text.odds(chances) / text.repeats, _LIKELY_ODDS)
    return marked | likely, text.out_of_place(chances)


def with_doubts(
    data: TrainingData, source: str, types: set[str], blind_groups: Sequence[str], seed: int
) -> tuple[TrainingData, int]:
    """With the likely names in the sentences of `source` made unknown, and their count of tokens.

    `types` are the list's, and `blind_groups` those features that do not give the list away.
    """
    text = _Text.of(replace(data, dev=None, twins=None).keeping(blind_groups), source, types)
    likely, out_of_place = _judged(text, seed)
    outside = data.task.type_of < 0
    # A match beside a likely name may be only a part of it, as York is of "New York Times".
    data = _allowing(data, text.whole_matches(text.beside(likely)), ~outside)
    data = _allowing(data, out_of_place, outside)
    return _allowing(data, likely, np.ones_like(outside)), int(likely.sum())
