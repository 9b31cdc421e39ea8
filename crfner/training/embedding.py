"""Making an embedding from what a user has: text, ready-made vectors or clusters, or both."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from crfner.corpus.tokenizer import Tokenizer
from crfner.errors import CrfnerError, Notify, option
from crfner.formats.source import Options
from crfner.model.predictor import Model
from crfner.model.segmenter import Segmenter, position_tokens
from crfner.resources.embedding import Embedding, build_embedding, load_embedding, source_kind
from crfner.resources.unlabelled import Splitter, count_capitalisation, train_embedding
from crfner.training.loop import Progress

# The settings that each kind of ready-made source can use.
_USED_BY = {
    "vectors": {"dimensions", "clusters", "seed", "max_words"},
    "hf": {"dimensions", "clusters", "seed"},
}


def _splitter(model: Model | None, characters: bool) -> tuple[Splitter, str]:
    """How to split a line, and the unit that results."""
    if model and characters:
        both = f"{option('model')} and {option('characters', True)}"
        raise CrfnerError(f"{both} each say how to split; give one")
    if isinstance(model, Segmenter):
        return lambda line: position_tokens(model.segment(line)), "character-position"
    if model and model.words:
        return lambda line: model.splitter.split([line])[0], "word"
    tokenizer = model.tokenizer if model else Tokenizer.new(by_character=characters)
    return tokenizer.split, "character" if tokenizer.by_character else "word"


def make_embedding(
    sources: Sequence[str],
    options: Options,
    *,
    model: Model | None = None,
    characters: bool = False,
    notify: Notify = lambda message: None,
    progress: Progress | None = None,
    **settings: Any,
) -> Embedding:
    """Text alone is trained on. Beside a ready-made source, it gives only capitalisation.

    `settings` are those of `train_embedding`. One that would change nothing is refused.
    """
    kinds = {source: source_kind(source, options.encoding) for source in sources}
    texts = [source for source, kind in kinds.items() if kind == "text"]
    ready = [source for source, kind in kinds.items() if kind != "text"]
    split, unit = _splitter(model, characters)
    if not ready:
        return train_embedding(
            texts, split, unit=unit, options=options, progress=progress, **settings
        )
    source, *others = ready
    if others:
        raise CrfnerError(f"{source} and {others[0]} each need an embedding file of their own")
    idle = [name for name in settings if name not in _USED_BY.get(kinds[source], ())]
    if not texts:
        splitting: dict[str, object] = {"model": model, "characters": characters}
        splitting |= {"format": options.format, "text_column": options.text_column}
        idle += [name for name, value in splitting.items() if value]
    if idle:
        raise CrfnerError(f"{option(idle[0])} has no effect on {source}; leave it out")
    if settings or options.encoding:
        embedding = build_embedding(source, encoding=options.encoding, notify=notify, **settings)
    else:
        embedding = load_embedding(source, notify)
    if texts:
        return replace(embedding, capitalisation=count_capitalisation(texts, split, options))
    return embedding
