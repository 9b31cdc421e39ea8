"""Gold and predicted corpora side by side."""

import os
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, chain, pairwise

from crfner.corpus.corpus import Corpus
from crfner.corpus.nesting import divided
from crfner.corpus.schemes import PLAIN, spans_from_tags, tags_from_spans
from crfner.corpus.sentence import Sentence, Span
from crfner.errors import error_at, option
from crfner.files import StrPath
from crfner.formats.conll import read_conll, sample_shape
from crfner.formats.offsets import locate
from crfner.formats.reading import check_options, corpus_from_records
from crfner.formats.source import Options, Source, plain_hint, quoted
from crfner.formats.tags import are_tags, is_integer

_ROW_FORMATS = ("conll", "csv", "tsv")
_MANY_PARTS = 10


def read_conlleval(path: StrPath, options: Options | None = None) -> tuple[Corpus, Corpus]:
    """(gold, predicted) from the last two columns of one file, as conlleval takes them."""
    is_vouched_for = bool(options and options.label_column)
    options = replace(options or Options(), label_column=-2)
    check_options(options)
    source = Source(path, options)
    two_files = "give the gold file and the predicted file"
    if os.path.isdir(path):
        raise source.error(None, f"is a folder, which has one set of labels; {two_files}")
    rows = sample_shape(source).rows
    golds = [row[-2] for row in rows if len(row) > 2]
    named = golds and (options.scheme == PLAIN or (options.labels and is_integer(golds[0])))
    if rows and not (named or are_tags(golds)):
        cause = f"needs gold and predicted tags as its last two columns; or {two_files}"
        if source.first_line()[1].startswith('{"'):
            raise source.error(None, f"{cause}. If it has both in JSON, give it twice")
        raise source.error(None, f"{cause}. {plain_hint()}")
    records = list(read_conll(source, with_predictions=True))
    gold = corpus_from_records(source, "conll", [r._replace(layers=()) for r in records])
    source.repairs = {}
    guesses = [r._replace(tags=r.layers[0], layers=()) for r in records]
    predicted = corpus_from_records(source, "conll", guesses)
    if not is_vouched_for and _are_layers(gold, predicted):
        cause = "has layers of nested entities in its last two columns"
        remedy = f"if they are gold tags and predictions, give {option('label_column', -2)}"
        raise source.error(None, f"{cause}; {two_files}, or {remedy}")
    return gold, _in_scheme_of(gold, predicted)


def _are_layers(outer: Corpus, inner: Corpus) -> bool:
    """Whether all of many entities are mere parts of others, as no system's predictions are."""
    parts = 0
    for around, within in zip(outer, inner, strict=True):
        if set(divided((*around.spans, *within.spans))[1]) != set(within.spans):
            return False
        parts += len({span[:2] for span in within.spans} - {span[:2] for span in around.spans})
    return parts >= _MANY_PARTS and 2 * parts > sum(len(sentence.spans) for sentence in inner)


def _in_scheme_of(gold: Corpus, predicted: Corpus) -> Corpus:
    """Judge as IOB2 the predictions of a system that opens nearly every entity with I-.

    Taken alone they look like valid IOB1 or IO, and strict scoring would let them all through.
    """
    if gold.scheme != "iob2" or predicted.scheme not in ("io", "iob1"):
        return predicted

    def judged(sentence: Sentence) -> Sentence:
        tags = tags_from_spans(sentence.spans, len(sentence.tokens), "iob1")
        # Under IOB1 a span is malformed if it opens with a needless B-, which IOB2 asks for.
        opened_by_i = (
            span
            for span in spans_from_tags(tags)
            if tags[span.start][0] == "I" and span not in sentence.malformed
        )
        return replace(sentence, malformed=tuple(opened_by_i))

    return replace(predicted, sentences=list(map(judged, predicted)), scheme="iob2")


def _recut(sentence: Sentence, cuts: Sequence[int]) -> Sentence:
    """The sentence with tokens that end at `cuts`, which count the characters of its tokens."""
    own = list(accumulate(map(len, sentence.tokens), initial=0))
    if len(own) == len(cuts):
        return sentence
    characters = "".join(sentence.tokens)
    index = {cut: number for number, cut in enumerate(cuts)}

    def moved(spans: Sequence[Span]) -> tuple[Span, ...]:
        return tuple(Span(index[own[start]], index[own[end]], name) for start, end, name in spans)

    tokens = tuple(characters[start:end] for start, end in pairwise(cuts))
    return replace(sentence.mapped(moved), tokens=tokens, columns=(), text=None, offsets=None)


def _in_order_of(reference: Corpus, other: Corpus) -> Corpus:
    """A brat folder has no order of its own, so its texts are paired by their characters."""
    if "brat" not in (reference.format, other.format):
        return other
    places = {"".join(sentence.tokens): index for index, sentence in enumerate(reference)}
    texts = ["".join(sentence.tokens) for sentence in other]
    if len(places) < len(reference) or sorted(texts) != sorted(places):
        return other
    return other.part(sorted(range(len(other)), key=lambda i: places[texts[i]]), other.path)


def aligned(*corpora: Corpus) -> list[Corpus]:
    """Annotations of one text with the same tokens, or a refusal. The first is the reference.

    Span exports have no tokens of their own and are cut at their entities' edges, so where any
    corpus is one, all are cut wherever any is. Others must already agree.
    """
    corpora = (corpora[0], *(_in_order_of(corpora[0], other) for other in corpora[1:]))
    if any(corpus.scheme is None and corpus.format != "segmented" for corpus in corpora):
        sentences = [list(corpus) for corpus in corpora]
        for number, versions in enumerate(zip(*corpora, strict=False)):
            if len({"".join(version.tokens) for version in versions}) == 1:
                ends = (accumulate(map(len, version.tokens), initial=0) for version in versions)
                cuts = sorted(set(chain.from_iterable(ends)))
                for own, version in zip(sentences, versions, strict=True):
                    own[number] = _recut(version, cuts)
        corpora = tuple(
            replace(c, sentences=own) for c, own in zip(corpora, sentences, strict=True)
        )
    reference, *others = corpora
    for other in others:
        check_same_tokens(reference, other)
    return [reference, *(_in_scheme_of(reference, other) for other in others)]


def in_text_of(gold: Corpus, predicted: Corpus) -> list[Sentence]:
    """Predictions with the gold sentences' raw text, in which they may have tokens of their own.

    Without such text, both corpora must have the same tokens.
    """
    predicted = _in_order_of(gold, predicted)
    pairs = list(zip(gold, predicted, strict=False))
    offsets = [locate(ours.tokens, s.located[0]) if s.has_text else None for s, ours in pairs]
    if len(gold) != len(predicted) or None in offsets:
        check_same_tokens(gold, predicted)
        offsets = [sentence.offsets for sentence in gold]
    return [
        replace(ours, text=theirs.text, offsets=own)
        for (theirs, ours), own in zip(pairs, offsets, strict=True)
    ]


def check_same_tokens(expected: Corpus, other: Corpus) -> None:
    """Refuse `other` at the first place where its tokens are not those of `expected`."""

    def line(corpus: Corpus, sentence: Sentence, token: int) -> int:
        return sentence.line + (token if corpus.format in _ROW_FORMATS else 0)

    def token_at(sentence: Sentence, index: int) -> str:
        ended = index == len(sentence.tokens)
        return "the end of the sentence" if ended else quoted(sentence.tokens[index])

    def named(sentence: Sentence) -> str:
        return f" in {quoted(name)}" if (name := getattr(sentence.document, "name", "")) else ""

    remedy = "both files must hold the same tokens in the same order"
    for wanted, found in zip(expected, other, strict=False):
        if wanted.tokens == found.tokens or tuple(wanted.tokens) == tuple(found.tokens):
            continue
        pairs = enumerate(zip(wanted.tokens, found.tokens, strict=False))
        shorter = min(len(wanted.tokens), len(found.tokens))
        index = next((index for index, (a, b) in pairs if a != b), shorter)
        raise error_at(
            other.path,
            line(other, found, index),
            f"has {token_at(found, index)}{named(found)} where {expected.path}:"
            f"{line(expected, wanted, index)} has {token_at(wanted, index)}{named(wanted)}; "
            f"{remedy}",
        )
    if len(expected) != len(other):
        short, long = sorted((expected, other), key=len)
        raise error_at(
            long.path,
            long[len(short)].line,
            f"has {len(long):,} sentences, but {short.path} ends after {len(short):,}; {remedy}",
        )
