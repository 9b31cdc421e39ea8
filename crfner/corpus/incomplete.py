"""What is taken to be unknown about a corpus's labels, beyond the "?" tags in it.

A file that never labels a type says nothing of that type, rather than that it never occurs. A file
with no entities at all is a file of negatives, and says that none occurs.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

from crfner.corpus.parts import counted
from crfner.corpus.sentence import UNKNOWN, Sentence, Span

ANY_PLACE = "BIES"
_TOO_MANY_TO_MISS = 5  # a file expected to have so many lacks them by chance once in 150 times


def any_of(types: Iterable[str]) -> str:
    """The type of an unknown stretch whose tokens are all in entities, each of one of these."""
    return f"{ANY_PLACE}-" + "\t".join(types)


def places_and_types(what: str) -> tuple[str, list[str]]:
    """What the type of an unknown stretch allows; no types, if it is "?"."""
    places, _, types = what.partition("-")
    return places, types.split("\t") if types else []


def type_counts(sentences: Iterable[Sentence]) -> Counter[str]:
    """The entities of each type, also those that are discontinuous or not whole."""
    types: list[str] = []
    for sentence in sentences:
        if spans := sentence.all_spans:
            types += [span.type for span in spans]
        if sentence.discontinuous or sentence.unknown:
            types += [parts[0].type for parts in sentence.discontinuous]
            types += {t for _, _, what in sentence.unknown for t in places_and_types(what)[1]}
    return Counter(types)


def _by_source(sentences: Iterable[Sentence]) -> dict[str, list[Sentence]]:
    files = defaultdict(list)
    for sentence in sentences:
        files[sentence.source].append(sentence)
    return files


def _assuming(
    sentences: Sequence[Sentence], lacking: Callable[[Counter[str]], Iterable[str]]
) -> Sequence[Sentence]:
    """`lacking` gives a file's unlabelled types, from the counts of those that it has."""
    counts = {source: type_counts(own) for source, own in _by_source(sentences).items()}
    types = {source: tuple(sorted(lacking(own))) for source, own in counts.items() if own}
    if not any(types.values()):
        return sentences
    return [
        replace(s, unlabelled_types=types.get(s.source, ())) if s.unlabelled_types is None else s
        for s in sentences
    ]


def for_training(sentences: Sequence[Sentence], types: Iterable[str]) -> Sequence[Sentence]:
    """With each of `types` unlabelled in every file that has none of it."""
    return _assuming(sentences, set(types).difference)


def for_scoring(sentences: Sequence[Sentence], trained_on: Mapping[str, int]) -> Sequence[Sentence]:
    """As `for_training`, but only where chance cannot explain a type's absence, going by the
    counts in training. Otherwise a small test set would forgive its false alarms."""

    def lacking(own: Counter[str]) -> Iterable[str]:
        shared = own.keys() & trained_on.keys()
        scale = sum(own[name] for name in shared) / max(1, sum(trained_on[name] for name in shared))
        return (t for t, n in trained_on.items() if t not in own and n * scale >= _TOO_MANY_TO_MISS)

    return _assuming(sentences, lacking)


def labelling_nesting(sentences: Iterable[Sentence]) -> set[str]:
    """The files that mark entities within entities, or are too small for it to show."""
    outer, inner = Counter[str](), Counter[str]()
    for sentence in sentences:
        outer[sentence.source] += len(sentence.spans)
        inner[sentence.source] += len(sentence.inner)
    rate = inner.total() / max(1, sum(outer[source] for source in +inner))
    return {name for name, n in outer.items() if inner[name] or n * rate < _TOO_MANY_TO_MISS}


def with_unknown_apart(sentence: Sentence) -> Sentence:
    """A span of the type "?" is no entity, but a stretch whose labels are unknown."""
    if not (unknown := [span for span in sentence.all_spans if span.type == UNKNOWN]):
        return sentence
    known = sentence.mapped(lambda spans: tuple(s for s in spans if s.type != UNKNOWN))
    return replace(known, unknown=tuple(sorted({*unknown, *sentence.unknown})))


def as_complete(sentences: Iterable[Sentence]) -> list[Sentence]:
    """Sentences that label every type, even one of which their file has no example."""
    return [replace(sentence, unlabelled_types=()) for sentence in sentences]


def is_complete(sentences: Iterable[Sentence]) -> bool:
    """Whether they are as `as_complete` leaves them."""
    return all(sentence.unlabelled_types == () for sentence in sentences)


def judged(sentence: Sentence, predicted: Sequence[Span]) -> Sequence[Span]:
    """Those of the predictions that the sentence's labels show to be right or wrong."""
    if not sentence.is_incomplete:
        return predicted
    gaps = {index for start, end, _ in sentence.gaps for index in range(start, end)}
    right, unlabelled = set(sentence.all_spans), sentence.unlabelled_types or ()
    return [
        span
        for span in predicted
        if span in right or not (span.type in unlabelled or gaps.issuperset(range(*span[:2])))
    ]


def _unknown_tokens(sentences: Iterable[Sentence]) -> str:
    tokens = sum(end - start for s in sentences for start, end, _ in s.gaps)
    return f"{counted(tokens, 'tokens')} with unknown labels" if tokens else ""


def assumptions(sentences: Sequence[Sentence], of_entities: bool = True) -> list[str]:
    """What was assumed of each file, in words. Nothing, for a lone file that labels everything."""
    files, alike = _by_source(sentences), defaultdict(list)
    if not of_entities:
        claims = {source: _unknown_tokens(own) for source, own in files.items()}
        return [f"{source or 'the corpus'}: {claim}" for source, claim in claims.items() if claim]
    nesting = files if is_complete(sentences) else labelling_nesting(sentences)
    for source, own in files.items():
        types = sorted(type_counts(own))
        claim = f"labels {', '.join(types)}"
        if not types:
            claim = "has no entities, and teaches that its text has none"
        if unlabelled := sorted({name for s in own for name in s.unlabelled_types or ()}):
            claim += f"; whether its other words are {', '.join(unlabelled)} is taken as unknown"
        if source not in nesting:
            claim += "; whether its entities have others within them is taken as unknown"
        if tokens := _unknown_tokens(own):
            claim += f"; {tokens}"
        alike[claim].append(source or "the corpus")
    if len(alike) == 1 and not any(sentence.is_incomplete for sentence in sentences):
        return []
    return [
        f"{', '.join(names[:3])}{f' and {len(names) - 3:,} more' * (len(names) > 3)}: {claim}"
        for claim, names in alike.items()
    ]
