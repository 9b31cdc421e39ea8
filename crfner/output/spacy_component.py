"""A tagger as a spaCy pipeline component.

spaCy imports this module, by its entry point, for every pipeline that it makes. So the rest of
crfner is imported only when a pipeline asks for the component.
"""

import os
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain, pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from spacy.language import Language
from spacy.scorer import get_ner_prf
from spacy.tokens import Doc, Span
from spacy.training import Example
from spacy.util import minibatch

from crfner.errors import CrfnerError, error_at, option
from crfner.files import StrPath, make_folder

if TYPE_CHECKING:
    from crfner.model.tagger import Entity, Tagger

_MODEL_FILE = "model.crfner"
_INNER_GROUP = "crfner_inner"

Span.set_extension("crfner_confidence", default=None, force=True)


def _load_tagger(path: StrPath) -> "Tagger":
    from crfner.model import load
    from crfner.model.tagger import Tagger

    model = load(path)
    if not isinstance(model, Tagger) or model.task != Tagger.task:
        cause = f"was trained with {option('task', model.task)}, and finds no entities"
        raise error_at(path, None, cause)
    return model


@contextmanager
def _keeping_spans(doc: Doc) -> Iterator[None]:
    """Spans count tokens, and spaCy does not renumber those that it holds when a token is split."""
    places = [token.idx for token in doc]
    groups = [(group, list(group)) for group in doc.spans.values()]
    extensions = (v if isinstance(v, list | tuple) else [v] for v in doc.user_data.values())
    held = chain(*(spans for _, spans in groups), *extensions)
    edges = [(s, s.start, s.end) for s in held if isinstance(s, Span) and s.doc is doc]
    yield
    index_at = {token.idx: token.i for token in doc}
    moved = [*(index_at[place] for place in places), len(doc)]
    for span, start, end in edges:
        span.start, span.end = moved[start], moved[end]
    for group, spans in groups:
        for index, span in enumerate(spans):
            group[index] = span


def _split_tokens(doc: Doc, edges: set[int]) -> None:
    """Cut the tokens inside which an entity begins or ends, since a span holds whole tokens."""
    if not (inside := edges - {edge for t in doc for edge in (t.idx, t.idx + len(t))}):
        return
    # Splitting works sentences out again from the parse, and so loses them if there is none.
    starts = None if doc.has_annotation("DEP") else {t.idx: t.is_sent_start for t in doc}
    with _keeping_spans(doc), doc.retokenize() as retokenizer:
        for token in doc:
            if cuts := [cut for cut in range(1, len(token)) if token.idx + cut in inside]:
                pieces = [token.text[a:b] for a, b in pairwise([0, *cuts, len(token)])]
                # The first piece takes the token's place in the parse, and the others hang on it.
                hangs = starts is None
                heads: list[Any] = [(token, 0 if hangs else i) for i in range(len(pieces))]
                if token.head != token:
                    heads[0] = token.head
                attrs: dict[Any, Any] = {"LEMMA": pieces} if token.lemma else {}
                if hangs:
                    attrs["DEP"] = [token.dep_, *["dep"] * len(cuts)]
                retokenizer.split(token, pieces, heads, attrs)
    if starts is not None:
        unmarked = False if sum(start is not None for start in starts.values()) > 1 else None
        for token in doc:
            token.is_sent_start = starts.get(token.idx, unmarked)


def _set_entities(doc: Doc, entities: Sequence["Entity"], may_nest: bool) -> None:
    """Those of earlier components stay, unless they overlap one of these."""
    _split_tokens(doc, {edge for entity in entities for edge in (entity.start, entity.end)})
    spans: list[Span] = []
    inner: list[Span] = []
    for entity in entities:
        span = doc.char_span(entity.start, entity.end, entity.type, alignment_mode="expand")
        assert span is not None  # tokens now start and end where the entity does
        if span._.crfner_confidence is None or not spans or spans[-1].end <= span.start:
            span._.crfner_confidence = entity.confidence  # spaCy keeps one for each extent
        (inner if spans and span.start < spans[-1].end else spans).append(span)
    if may_nest:
        doc.spans[_INNER_GROUP] = inner
    taken = {token.i for span in spans for token in span}
    kept = [span for span in doc.ents if taken.isdisjoint(range(span.start, span.end))]
    doc.set_ents([*kept, *spans])


class Component:
    """Sets `doc.ents` to what `Tagger.extract` finds in `doc.text`.

    Those cannot overlap, so entities within others go in `doc.spans["crfner_inner"]`.
    """

    def __init__(self, path: StrPath) -> None:
        self._path = os.path.abspath(path)
        self._tagger: Tagger | None = None
        # A saved pipeline is made with the first path, which may be gone, and only then is given
        # its own copy of the model. So a bad path is reported when the model is first needed.
        with suppress(CrfnerError):
            self._tagger = _load_tagger(self._path)

    @property
    def tagger(self) -> "Tagger":
        if self._tagger is None:
            self._tagger = _load_tagger(self._path)
        return self._tagger

    @property
    def labels(self) -> tuple[str, ...]:
        return self._tagger.types if self._tagger else ()

    def __call__(self, doc: Doc) -> Doc:
        return next(self.pipe([doc]))

    def pipe(self, docs: Iterable[Doc], batch_size: int = 1000) -> Iterator[Doc]:
        for batch in minibatch(docs, batch_size):
            found = self.tagger.extract_many([doc.text for doc in batch])
            for doc, entities in zip(batch, found, strict=True):
                _set_entities(doc, entities, self.tagger.inner is not None)
                yield doc

    def score(self, examples: Iterable[Example], **_: Any) -> dict[str, Any]:
        return get_ner_prf(examples)

    def to_disk(self, path: StrPath, *, exclude: Iterable[str] = ()) -> None:
        self.tagger.save(make_folder(path) / _MODEL_FILE)

    def from_disk(self, path: StrPath, *, exclude: Iterable[str] = ()) -> Self:
        self._tagger = _load_tagger(Path(path, _MODEL_FILE))
        return self

    def to_bytes(self, *, exclude: Iterable[str] = ()) -> bytes:
        with tempfile.TemporaryDirectory(prefix="crfner-") as folder:
            self.to_disk(folder)
            return Path(folder, _MODEL_FILE).read_bytes()

    def from_bytes(self, content: bytes, *, exclude: Iterable[str] = ()) -> Self:
        with tempfile.TemporaryDirectory(prefix="crfner-") as folder:
            Path(folder, _MODEL_FILE).write_bytes(content)
            return self.from_disk(folder)


@Language.factory(
    "crfner",
    assigns=["doc.ents", "token.ent_iob", "token.ent_type"],
    retokenizes=True,
    default_score_weights={"ents_f": 1.0, "ents_p": 0.0, "ents_r": 0.0, "ents_per_type": None},
)
def make_component(nlp: Language, name: str, model: str) -> Component:
    return Component(model)
