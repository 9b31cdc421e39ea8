"""Renaming, merging and dropping types, as `--map` asks."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from crfner.corpus.corpus import Corpus, Prediction
from crfner.corpus.incomplete import type_counts, with_unknown_apart
from crfner.corpus.nesting import in_order, layers
from crfner.corpus.schemes import OUTSIDE, PLAIN, PREFIXES, spans_from_tags, tags_from_spans
from crfner.corpus.sentence import UNKNOWN, Sentence, Span
from crfner.errors import CrfnerError, option, warn

TypeMap = Mapping[str, str]
"""The new name of each type that changes. A type that is renamed O is dropped."""


def _is_whole_tag(name: str) -> bool:
    return name[0] in PREFIXES and name[1:2] == "-"


def _retagged(spans: Sequence[Span], names: TypeMap) -> tuple[Span, ...]:
    """A model whose labels are LABEL_0 and so on needs them renamed to whole tags, like B-PER."""
    tags = tags_from_spans(spans, spans[-1].end if spans else 0)
    for start, end, old in spans:
        if new := names.get(old):
            whole = new == OUTSIDE or _is_whole_tag(new)
            tags[start:end] = [new if whole else tag[:2] + new for tag in tags[start:end]]
    return spans_from_tags(tags)


def mapped_spans(spans: Sequence[Span], names: TypeMap, plain: bool = False) -> tuple[Span, ...]:
    """Among `plain` tags, O and B-PER are names like any other."""
    if not plain and any(map(_is_whole_tag, names.values())):
        return in_order(span for layer in layers(spans) for span in _retagged(layer, names))
    kept = (span for span in spans if plain or names.get(span.type) != OUTSIDE)
    return tuple(dict.fromkeys(s._replace(type=names.get(s.type, s.type)) for s in kept))


def _closed(sentence: Sentence) -> Sentence:
    """With "?" taken as outside, so that an entity beside one ends where its tags do."""
    tags = [OUTSIDE] * len(sentence.tokens)
    for start, end, what in sentence.unknown:
        places, _, name = what.partition("-")
        if name:
            tags[start:end] = [f"{'I' if set(places) - set('BS') else 'B'}-{name}"] * (end - start)
    whole = sentence.with_spans([*spans_from_tags(tags), *sentence.all_spans])
    return replace(whole, malformed=sentence.malformed, discontinuous=sentence.discontinuous)


def _mapped_sentence(sentence: Sentence, names: TypeMap, plain: bool) -> Sentence:
    """A type that is renamed "?" becomes unknown, and "?" that is renamed O becomes outside."""
    if sentence.unknown and names.get(UNKNOWN) == OUTSIDE and not plain:
        sentence = _closed(sentence)
    mapped = sentence.mapped(lambda own: mapped_spans(own, names, plain))
    if sentence.unknown or sentence.unlabelled_types:
        unknown = []
        for start, end, what in sentence.unknown:
            places, _, old = what.partition("-")
            if (new := names.get(old or what, old)) != OUTSIDE or plain:
                is_typed = old and new != UNKNOWN and not _is_whole_tag(new)
                unknown.append(Span(start, end, f"{places}-{new}" if is_typed else UNKNOWN))
        types = sentence.unlabelled_types
        types = types and tuple(sorted({names.get(t, t) for t in types} - {OUTSIDE, UNKNOWN}))
        mapped = replace(mapped, unknown=tuple(unknown), unlabelled_types=types)
    return mapped if plain else with_unknown_apart(mapped)


def _still_true(prediction: Prediction, old: Sentence, new: Sentence) -> Prediction:
    """Without the confidences of the entities that were dropped."""
    by_ends = dict(zip((span[:2] for span in old.all_spans), prediction.confidences, strict=False))
    kept = [by_ends[span[:2]] for span in new.all_spans if span[:2] in by_ends]
    return prediction._replace(confidences=kept if len(kept) == len(new.all_spans) else ())


def mapped_corpus(corpus: Corpus, names: TypeMap) -> Corpus:
    if not names:
        return corpus
    plain = corpus.scheme == PLAIN
    sentences = [_mapped_sentence(sentence, names, plain) for sentence in corpus]
    predictions = corpus.predictions and tuple(
        map(_still_true, corpus.predictions, corpus, sentences)
    )
    return replace(corpus, sentences=sentences, predictions=predictions)


def warn_of_slips(names: TypeMap, types: set[str]) -> None:
    """`types` are all those that the map is about to be used on."""
    slips = []
    if absent := [old for old in names if old not in types and old != UNKNOWN]:
        slips.append(f"names {', '.join(absent)}, but the types are {', '.join(sorted(types))}")
    if chained := [new for new in names.values() if names.get(new, new) != new]:
        slips.append(f"both gives and takes the name {chained[0]}; each type is renamed just once")
    for slip in slips:
        warn(f"{option('map')} {slip}")


def with_types_mapped(
    corpora: Mapping[str, Corpus], names: TypeMap, model_types: Iterable[str] = ()
) -> dict[str, Corpus]:
    """`model_types` are further types that the map may rightly name."""
    if names:
        if any(corpus.format == "segmented" for corpus in corpora.values()):
            raise CrfnerError(f"{option('map')} renames types, and segmented text has none")
        warn_of_slips(names, set(model_types).union(*map(type_counts, corpora.values())))
    return {name: mapped_corpus(corpus, names) for name, corpus in corpora.items()}
