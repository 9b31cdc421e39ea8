"""What a corpus holds: the measures of Tables 1 and 3 and Figure 2 of Chen et al. (2022)."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

from crfner.corpus.complexity import CLUES
from crfner.corpus.corpus import Corpus
from crfner.corpus.incomplete import type_counts
from crfner.corpus.sentence import Sentence
from crfner.errors import CrfnerError, error_at, option
from crfner.files import StrPath
from crfner.formats.lines import read_lines
from crfner.scoring.audit import audit, training_first


def _ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def _characters(tokens: Sequence[str]) -> int:
    """With a space between tokens, unless every token is a single character."""
    total = sum(map(len, tokens))
    return total if total == len(tokens) else total + len(tokens) - 1


def _histogram(values: Counter[int]) -> dict[str, int]:
    return {str(value): values[value] for value in sorted(values)}


def _documents(sentences: Sequence[Sentence]) -> dict[str, int]:
    """Nothing where no file marks documents."""
    counts = Counter(sentence.document for sentence in sentences)
    alone = counts.pop(None, 0)
    return {"documents": len(counts) + alone} if counts else {}


def read_vocabulary(path: StrPath) -> set[str]:
    """The first field of each line, so that a text file of vectors serves as well as a list."""
    words = {fields[0] for _, line in read_lines(path) if (fields := line.split(None, 1))}
    if not words:
        raise error_at(path, None, "is empty; a vocabulary has a word at the start of each line")
    return words


def _vocabulary_measures(words: Counter[str], known: Collection[str] | None) -> dict[str, Any]:
    measures: dict[str, Any] = {"distinct_words": len(words)}
    if known is not None:
        # Many published vocabularies, GloVe's among them, are all in lower case.
        unknown = [
            n for word, n in words.items() if word not in known and word.lower() not in known
        ]
        measures["oov_rate"] = _ratio(sum(unknown), words.total())
        measures["distinct_oov_rate"] = _ratio(len(unknown), len(words))
    return measures


def _only_types(corpora: Sequence[Corpus], types: Collection[str]) -> list[Corpus]:
    present = type_counts(chain(*corpora))
    if absent := sorted(set(types).difference(present)):
        choices = ", ".join(sorted(present)) or "none"
        raise CrfnerError(f"no entity is of type {absent[0]!r}; the types are: {choices}")

    def kept(sentence: Sentence) -> Sentence:
        gapped = tuple(parts for parts in sentence.discontinuous if parts[0].type in types)
        spans = (span for span in sentence.all_spans if span.type in types)
        return replace(sentence.with_spans(spans), discontinuous=gapped, unknown=sentence.unknown)

    return [replace(corpus, sentences=list(map(kept, corpus))) for corpus in corpora]


def describe_entities(
    sentences: Sequence[Sentence], vocabulary: Collection[str] | None = None
) -> dict[str, Any]:
    """Means and rates are None where there is nothing to average."""
    labelled = [sentence for sentence in sentences if sentence.spans]
    mentions = [sentence.mention(span) for sentence in labelled for span in sentence.all_spans]
    types = Counter(span.type for sentence in labelled for span in sentence.all_spans)
    words = Counter(token for sentence in sentences for token in sentence.tokens)
    clues = [{token.lower() for token in mention} & CLUES.keys() for mention in mentions]
    ratios = sum(sum(end - start for start, end, _ in s.spans) / len(s.tokens) for s in labelled)
    characters = sum(_characters(sentence.tokens) for sentence in sentences)
    return {
        **_documents(sentences),
        "sentences": len(sentences),
        "sentences_with_entities": len(labelled),
        "sentences_without_entities": len(sentences) - len(labelled),
        "tokens": words.total(),
        "entities": dict(sorted(types.items())),
        "inner": sum(len(sentence.inner) for sentence in sentences),
        "crossing": sum(len(sentence.crossing) for sentence in sentences),
        "unknown_tokens": sum(
            len({i for a, b, _ in s.unknown for i in range(a, b)}) for s in sentences
        ),
        "discontinuous": sum(len(sentence.discontinuous) for sentence in sentences),
        **_vocabulary_measures(words, vocabulary),
        "tokens_per_sentence": _ratio(words.total(), len(sentences)),
        "characters_per_sentence": _ratio(characters, len(sentences)),
        "tokens_per_entity": _ratio(sum(map(len, mentions)), len(mentions)),
        "characters_per_entity": _ratio(sum(map(_characters, mentions)), len(mentions)),
        "complex_entity_rate": _ratio(sum(map(bool, clues)), len(mentions)),
        "entities_per_sentence": _ratio(len(mentions), len(sentences)),
        "entities_per_sentence_with_entities": _ratio(len(mentions), len(labelled)),
        "entity_ratio": _ratio(ratios, len(sentences)),
        "entity_ratio_with_entities": _ratio(ratios, len(labelled)),
        "entity_lengths": _histogram(Counter(map(len, mentions))),
        "entity_clues": {clue: sum(clue in found for found in clues) for clue in CLUES},
    }


def describe_words(
    sentences: Sequence[Sentence], vocabulary: Collection[str] | None = None
) -> dict[str, Any]:
    """For segmented text, whose tokens are characters and whose spans are words, not entities."""
    words = Counter("".join(s.tokens[start:end]) for s in sentences for start, end, _ in s.spans)
    characters = sum(len(sentence.tokens) for sentence in sentences)
    return {
        **_documents(sentences),
        "sentences": len(sentences),
        "tokens": characters,
        "entities": {},
        "words": words.total(),
        **_vocabulary_measures(words, vocabulary),
        "words_per_sentence": _ratio(words.total(), len(sentences)),
        "characters_per_word": _ratio(characters, words.total()),
        "word_lengths": _histogram(Counter(map(len, words.elements()))),
    }


def describe_corpora(
    corpora: Sequence[Corpus], types: Collection[str], vocabulary: Collection[str] | None
) -> dict[str, Any]:
    """All of them together, each under "files", and their audit. Any `types` alone are counted."""
    segmented = [corpus.path for corpus in corpora if corpus.format == "segmented"]
    if 0 < len(segmented) < len(corpora):
        cause = "is segmented text and other files are not; describe them apart"
        raise CrfnerError(f"{segmented[0]} {cause}, or give {option('format')}")
    corpora = _only_types(corpora, types) if types else corpora
    describe = describe_words if segmented else describe_entities
    each = [describe(corpus, vocabulary) for corpus in corpora]
    total = each[0] if len(each) == 1 else describe(list(chain(*corpora)), vocabulary)
    files = [
        {"path": corpus.path, "format": corpus.format, "scheme": corpus.scheme, **statistics}
        for corpus, statistics in zip(corpora, each, strict=True)
    ]
    return {**total, "files": files, **audit(training_first(corpora))}
