"""Opening the tables of word pieces that format 1 stored, in files and in pickles.

It stored no tokenizer: only a table's words, the name of a scheme, and scores. A score is a
piece's log probability (unigram), or minus the rank of the merge that makes it (BPE).
"""

import re

import numpy as np

from crfner.archive import Tree
from crfner.resources.pieces import CONTINUATION, HIDDEN_BYTES

_UNKNOWN = "\ufffe"  # a noncharacter, so in no vocabulary


def _byte_level(text: str) -> str:
    """Bytes that were only part of a character had been written as \\xe5."""
    content = re.sub(rb"\\x([89a-f][0-9a-f])", lambda m: bytes([int(m[1], 16)]), text.encode())
    return content.decode("latin-1").translate(HIDDEN_BYTES)


def migrated_pieces(words: list[str], scheme: str, lower_case: bool, scores: np.ndarray) -> Tree:
    """A tokenizer that cuts words as that release did, which skipped what it could not spell."""
    from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers

    if scheme != "wordpiece" and np.shape(scores) != (len(words),):
        raise ValueError("the word pieces and their scores differ in number")
    spaced = (word[1:] if word[:1] == CONTINUATION else f" {word}" for word in words)
    spelt = {
        "wordpiece": words,
        "byte-bpe": map(_byte_level, spaced),
        "bpe": (text.replace(" ", "▁") for text in spaced),
        "unigram": (text.replace(" ", "▁") for text in spaced),
    }
    rows = {_UNKNOWN: -1, CONTINUATION + _UNKNOWN: -1}
    for row, piece in enumerate(spelt[scheme]):
        rows.setdefault(piece, row)
    numbers = {piece: number for number, piece in enumerate(rows)}
    unaccented = [normalizers.NFD(), normalizers.Replace(Regex(r"\p{Mn}"), "")]
    cleaning = [normalizers.Lowercase(), *unaccented] if lower_case else []
    splitting: list[pre_tokenizers.PreTokenizer] = [pre_tokenizers.Metaspace(split=False)]
    model: models.Model
    if scheme == "wordpiece":
        model = models.WordPiece(
            numbers, unk_token=_UNKNOWN, continuing_subword_prefix=CONTINUATION
        )
        alphabet = "".join(rf"\x{{{ord(c):x}}}" for c in sorted(set("".join(words))))
        cleaning.append(normalizers.Replace(Regex(rf"[^\s{alphabet}]"), _UNKNOWN))
        ideographs = pre_tokenizers.Split(Regex("[\u3400-\u9fff]"), "isolated")
        splitting = [pre_tokenizers.BertPreTokenizer(), ideographs]
    elif scheme == "unigram":
        model = models.Unigram([(piece, scores.item(row)) for piece, row in rows.items()], 0)
        cleaning.append(normalizers.NFKC())
    else:  # any two pieces were merged if together they made a third
        ranked = sorted(list(rows)[2:], key=lambda piece: -scores.item(rows[piece]))
        halves = ((piece[:at], piece[at:]) for piece in ranked for at in range(1, len(piece)))
        merges = [(left, right) for left, right in halves if left in rows and right in rows]
        model = models.BPE(numbers, merges, unk_token=_UNKNOWN)
        if scheme == "byte-bpe":
            splitting = [pre_tokenizers.ByteLevel()]
    tokenizer = Tokenizer(model)
    tokenizer.normalizer = normalizers.Sequence(cleaning)
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(splitting)
    return {"tokenizer": tokenizer.to_str(), "rows": np.array(list(rows.values()), np.int32)}
