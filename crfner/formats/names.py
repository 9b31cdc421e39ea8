"""What people call the columns of a table and the fields of a JSON object, best first."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from crfner.corpus.schemes import PLAIN
from crfner.lazy import lazy_pattern

TOKENS = ("tokens", "token", "tokenizedtext", "words", "word", "form", "char", "character")
TEXT = ("text", "content", "sentence", "tweet", "message", "body", "document", "data")
LABELS = (
    *("nertags", "nertag", "nerlabels", "nerlabel", "ner", "ne", "biotags", "biotag", "bio"),
    *("iobtag", "iob", "tags", "tag", "labels", "label", "wordlabels", "entities", "entity"),
    *("spans", "ents", "annotations"),
)
UNIT = "label_offsets"  # a field in which a record says what its offsets count
# Only these become input columns. Any other may give the label away.
EXTRA = lazy_pattern(r"[ux]?pos(tags?)?|lemmas?|chunk(tags?)?|(column|feature)[0-9]+")
NESTED = lazy_pattern(r"nested(ner)?(tag|label)s?[0-9]*")  # further layers of tags
SENTENCE_ID = lazy_pattern(r"(sentence|sent)(id|idx|index|no|nr|num|number)?")
DOCUMENT_ID = lazy_pattern(r"(document|doc|tweet|text|file)(id|idx|index|no|nr|num|number)")
DOCUMENT = (
    *(
        noun + suffix
        for noun in ("doc", "document", "file", "article")
        for suffix in ("id", "name", "key", "idx", "index", "no", "nr", "num", "number")
    ),
    *("doc", "document", "file", "pmid", "textid", "tweetid"),
)


def labels(scheme: str | None) -> tuple[str, ...]:
    return ("upos", "postags", "postag", "pos", "xpos", *LABELS) if scheme == PLAIN else LABELS


@lru_cache(maxsize=1024)
def bare(name: str) -> str:
    """A name without the case, spaces and punctuation on which its spellings differ."""
    return re.sub(r"[\W_]+", "", name.replace("#", "number")).lower() or name


def find(names: Sequence[str], wanted: Iterable[str]) -> int | None:
    """The index in `names` of the first of `wanted` that is there."""
    bare_names = [bare(name) for name in names]
    return next((bare_names.index(n) for n in map(bare, wanted) if n in bare_names), None)
