"""What makes an entity hard, as HarveyNER measures it: its length and its clue words."""

from collections.abc import Mapping

from crfner.corpus.sentence import Sentence, Span

CLUES: Mapping[str, int] = {
    "and": 3,
    "&": 3,
    "at": 2,
    "@": 2,
    "in": 2,
    "on": 2,
    "near": 2,
    "between": 2,
    "of": 1,
}


def longest_entity(sentence: Sentence) -> int:
    return max((span.end - span.start for span in sentence.spans), default=0)


def entity_complexity(sentence: Sentence, span: Span, clues: Mapping[str, int] = CLUES) -> int:
    return max(clues.get(token.lower(), 0) for token in sentence.mention(span))


def complexity(sentence: Sentence, clues: Mapping[str, int] = CLUES) -> int:
    return max((entity_complexity(sentence, span, clues) for span in sentence.spans), default=0)
