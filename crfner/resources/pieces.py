"""The pieces of a transformer's vocabulary: cutting words into them, and windows over them."""

import json
from itertools import pairwise
from typing import NamedTuple

from crfner.errors import CrfnerError

# A table of vectors lists a piece that opens a word as plain text, so that whole words can be
# looked up as in any resource. One that continues a word starts with this.
CONTINUATION = "\t"  # no token holds white space
# The first hundred characters say all there is to say about a token.
_LONGEST_WORD = 100
# GPT-2 writes visible Latin-1 bytes as themselves, and the others as U+0100 onwards.
HIDDEN_BYTES = {byte: 256 + n for n, byte in enumerate([*range(33), *range(127, 161), 173])}


class PlainPieces(NamedTuple):
    """What csrc/engine/pieces.c needs to cut ordinary words."""

    vocabulary: list[str]
    merges: list[list[str]] | None = None
    """Of GPT-2's scheme. Without them it is BERT's."""
    lowers: bool = False
    unknown: int = -1


class Pieces:
    """`definition` is the text of a tokenizer.json."""

    def __init__(self, definition: str) -> None:
        from tokenizers import Tokenizer, __version__

        if not __version__.startswith("0."):  # which only an install without dependencies allows
            raise CrfnerError(f'crfner cannot use tokenizers {__version__}; install "tokenizers<1"')
        try:
            self.tokenizer = Tokenizer.from_str(definition)
        except Exception as error:  # the library raises nothing more exact
            raise ValueError(f"the word pieces cannot be read: {error}") from error
        self.tokenizer.no_padding()
        self.tokenizer.no_truncation()
        self.tokenizer.encode_special_tokens = True  # "<s>" in a corpus is only text
        self.definition = definition
        steps = self.tokenizer.pre_tokenizer
        self.by_byte = steps is not None and b'"ByteLevel"' in steps.__getstate__()

    def __reduce__(self) -> tuple[type, tuple]:
        return Pieces, (self.definition,)

    def plain(self) -> PlainPieces | None:
        """None unless the scheme is GPT-2's or BERT's, with no option that changes it."""
        if (scheme := type(self.tokenizer.model).__name__) not in ("BPE", "WordPiece"):
            return None
        whole = json.loads(self.definition)
        model, steps, cleaning = whole["model"], whole["pre_tokenizer"], whole["normalizer"]
        numbers, added = model.get("vocab"), whole.get("added_tokens", ())
        if not steps or not isinstance(numbers, dict) or not all(t["special"] for t in added):
            return None
        vocabulary = sorted(numbers, key=numbers.__getitem__)
        if list(map(numbers.__getitem__, vocabulary)) != list(range(len(numbers))):
            return None
        kinds = scheme, steps["type"], cleaning and cleaning["type"]
        if kinds == ("BPE", "ByteLevel", None):
            options = "dropout", "continuing_subword_prefix", "end_of_word_suffix", "ignore_merges"
            if any(map(model.get, options)) or not steps.get("use_regex", True):
                return None
            merges = [own.split(" ") if isinstance(own, str) else own for own in model["merges"]]
            return PlainPieces(vocabulary, merges)
        if kinds != ("WordPiece", "BertPreTokenizer", "BertNormalizer"):
            return None
        if model["continuing_subword_prefix"] != "##" or model["unk_token"] not in numbers:
            return None
        if model["max_input_chars_per_word"] < _LONGEST_WORD:
            return None
        return PlainPieces(vocabulary, None, cleaning["lowercase"], numbers[model["unk_token"]])

    def single(self, character: str) -> int | None:
        """The piece that is this character with no mark of a space before it, if there is one."""
        if self.by_byte or not character.isprintable():
            return None
        return self.tokenizer.token_to_id(character)

    def cut(self, word: str) -> list[int]:
        """The numbers of the word's pieces, as in the middle of a sentence."""
        # The library rejects the lone surrogates that some corpora hold.
        text = word[:_LONGEST_WORD].encode("utf-8", "replace").decode()
        # A byte-level piece that opens a word includes the space before it.
        return self.tokenizer.encode(" " * self.by_byte + text, add_special_tokens=False).ids


def window_bounds(length: int, width: int) -> list[tuple[int, int, int]]:
    """(start, first, last): pieces from `start` are read, and those in [first, last) answered for.

    Windows overlap by half, so an answer has a quarter of a window of context on both sides.
    """
    if length <= width:
        return [(0, 0, length)]
    starts = [*range(0, length - width, max(1, width // 2)), length - width]
    cuts = [(start + width + later) // 2 for start, later in pairwise(starts)]
    return list(zip(starts, [0, *cuts], [*cuts, length], strict=True))
