"""The text that a list is to label: telling it from labelled files, and splitting it."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from crfner.corpus.incomplete import type_counts
from crfner.corpus.schemes import OUTSIDE
from crfner.corpus.sentence import UNSPACED, Sentence
from crfner.corpus.tokenizer import Tokenizer
from crfner.errors import CrfnerError
from crfner.files import StrPath
from crfner.formats.fields import has_marks
from crfner.formats.lines import STDIN
from crfner.formats.source import Options
from crfner.formats.streaming import Documents, Passage
from crfner.model.arguments import checked_strings, is_ordered
from crfner.text.batch import Input, as_sentence
from crfner.training.names.matching import Matcher
from crfner.training.names.name_list import NameList

_FINER = ("word_hyphens", "mixed_hyphens"), ("hashtags",), ("apostrophes",)
_WORTH_SPLITTING = 1.02  # times as many matches
_SAMPLE_TEXTS = 2000


def _has_labels(passage: Passage) -> bool:
    fields = passage.fields or {}
    marked = bool(fields.get("annotations")) or any(map(has_marks, fields.values()))
    return marked or any(tag not in (OUTSIDE, "0") for tag in passage.gold or ())


def read_text(path: StrPath, options: Options | None = None) -> list[Sentence] | None:
    """The texts of any input for tagging; None if it has labels, and is to be read as a corpus."""
    if os.path.isdir(path) and any(Path(path).rglob("*.ann")):
        return None
    documents, texts = Documents(path, options), []
    for passage in documents:
        if _has_labels(passage):
            if path == STDIN:
                raise CrfnerError("with a list of names, stdin (-) can give text but not labels")
            return None
        raw = replace(as_sentence(passage.text or ""), line=passage.line, document=passage.origin)
        texts.append(replace(passage.sentence or raw, source=documents.name))
    return texts


def texts_and_labelled(given: Iterable[Input] | StrPath) -> tuple[list[Sentence], list[Sentence]]:
    """A sentence counts as labelled if any from its file has an entity."""
    if isinstance(given, str | os.PathLike):
        if (texts := read_text(given)) is None:
            raise CrfnerError(f"{given}: has labels; give crfner.read of it, and some plain texts")
        return texts, []
    if not is_ordered(given):
        raise CrfnerError("the texts must be a list of strings, or the path of a file or folder")
    items = [
        each if isinstance(each, str | Sentence) else checked_strings(each, "tokens")
        for each in given
    ]
    sources = {each.source for each in items if isinstance(each, Sentence) and type_counts([each])}
    labelled: list[Sentence] = []
    texts = []
    for each in items:
        if isinstance(each, Sentence) and each.source in sources:
            labelled.append(each)
        else:
            texts.append(as_sentence(each))
    return texts, labelled


def _resplit(sentence: Sentence, tokenizer: Tokenizer) -> Sentence:
    text = sentence.located[0]
    read, written, _ = tokenizer.read([text])
    offsets = tuple(written.offsets(0))
    return replace(sentence, tokens=tuple(read[0]), text=text, offsets=offsets, columns=())


def _cleaned(sentence: Sentence, tokenizer: Tokenizer) -> Sentence:
    return replace(sentence, tokens=tokenizer.clean_tokens([sentence.tokens])[0])


def split(texts: Sequence[Sentence], tokenizer: Tokenizer) -> list[Sentence]:
    """Given tokens are kept, unless the text is read by character. All are without their marks."""
    afresh = (
        (_resplit if s.has_text or tokenizer.by_character else _cleaned)(s, tokenizer)
        for s in texts
    )
    return [sentence for sentence in afresh if sentence.tokens]


def is_unspaced(texts: Sequence[Sentence]) -> bool:
    sample = "".join(s.located[0][:200] for s in texts[:: 1 + len(texts) // _SAMPLE_TEXTS])
    return 3 * len(UNSPACED.findall(sample)) > len(sample)


def fitting_tokenizer(texts: Sequence[Sentence], names: NameList) -> Tokenizer:
    """It splits at hyphens and the like only if names often end there, as in "heparin-induced"."""
    sample = texts[:: 1 + len(texts) // _SAMPLE_TEXTS]
    best = Tokenizer.fit(split(sample, Tokenizer.new()))
    if not any(sentence.has_text for sentence in sample):
        return best

    def found(tokenizer: Tokenizer) -> int:
        matches = Matcher(names, tokenizer.split).matches(split(sample, tokenizer))
        return sum(1 for _ in matches)

    most = found(best)
    for switches in _FINER:
        finer = replace(best, **dict.fromkeys(switches, False))  # type: ignore[arg-type]
        if (count := found(finer)) > _WORTH_SPLITTING * most:
            best, most = finer, count
    return best
