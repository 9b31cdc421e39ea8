"""Aligning word pieces with a corpus's tokens, and windows over inputs too long for a model."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from crfner.corpus.sentence import Sentence
from crfner.resources.pieces import window_bounds


class Window(NamedTuple):
    """One input of the model. Each token is read, at its first piece, in exactly one window."""

    ids: list[int]
    positions: list[int]
    """Where in `ids` the tokens that this window answers for begin."""
    tokens: list[int]
    """Which tokens of the sentence those are."""


class Aligner:
    def __init__(self, tokenizer: Any, max_length: int) -> None:
        self.tokenizer = tokenizer
        framed = tokenizer(["a"], is_split_into_words=True)
        inner = [place for place, word in enumerate(framed.word_ids()) if word is not None]
        self.opening = framed["input_ids"][: inner[0]]
        self.closing = framed["input_ids"][inner[-1] + 1 :]
        self.width = max_length - len(self.opening) - len(self.closing)

    def windows(self, sentences: Sequence[Sentence]) -> list[list[Window]]:
        """The windows of each sentence; all but very long ones have one."""
        if not sentences:
            return []
        encoded = self.tokenizer(
            [[_encodable(token) for token in sentence.tokens] for sentence in sentences],
            is_split_into_words=True,
            add_special_tokens=False,
            truncation=False,
            verbose=False,
        )
        return [
            self._cut(ids, encoded.word_ids(row), len(sentence.tokens))
            for row, (ids, sentence) in enumerate(zip(encoded["input_ids"], sentences, strict=True))
        ]

    def _cut(self, ids: list[int], owners: list[int], length: int) -> list[Window]:
        by_token: list[list[int]] = [[] for _ in range(length)]
        for piece, owner in zip(ids, owners, strict=True):
            by_token[owner].append(piece)
        pieces: list[int] = []
        token_at = {}
        for token, own in enumerate(by_token):
            token_at[len(pieces)] = token
            # A normaliser can erase a token, a zero-width joiner say, which still needs its tag.
            pieces += own or [self.tokenizer.unk_token_id or 0]
        windows = []
        for start, first, last in window_bounds(len(pieces), self.width):
            heads = [place for place in range(first, last) if place in token_at]
            if heads:
                windows.append(
                    Window(
                        self.opening + pieces[start : start + self.width] + self.closing,
                        [place - start + len(self.opening) for place in heads],
                        [token_at[place] for place in heads],
                    )
                )
        return windows


def _encodable(token: str) -> str:
    """The tokenizers library rejects the lone surrogates that some corpora hold."""
    return token.encode("utf-8", "replace").decode("utf-8")
