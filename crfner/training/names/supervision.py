"""The steps that a list of names adds to training: before encoding, in fitting, and afterwards."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from crfner.corpus.corpus import Corpus
from crfner.corpus.incomplete import as_complete, type_counts
from crfner.corpus.sentence import UNKNOWN, Sentence
from crfner.corpus.tokenizer import Tokenizer
from crfner.corpus.type_map import TypeMap, with_types_mapped
from crfner.errors import CrfnerError, error_at, option, warn
from crfner.features.feature_set import FeatureSet
from crfner.features.kinds.lexicon import NAMES, Phrases
from crfner.files import StrPath
from crfner.formats.corpora import CorpusReader, read_for_task
from crfner.model.decoder import Decoder, joined
from crfner.model.predictor import Model
from crfner.model.tasks import EntityTask
from crfner.text.batch import Input
from crfner.training.corpus import TrainingCorpus, checked_corpus, task_of, training_corpus
from crfner.training.data import TrainingData, Weights
from crfner.training.loop import FitResult
from crfner.training.names import texts
from crfner.training.names.doubts import with_doubts
from crfner.training.names.matching import Matcher, with_matches
from crfner.training.names.name_list import NameList, Names
from crfner.training.settings import Settings
from crfner.training.stages import Plan, Stage, Trainer, native_stages

_THRESHOLD = 0.2
_TOUCHING_COST = 2.0
_NEW_NAMES_KEPT = 50


@dataclass(frozen=True)
class ListedCorpus(TrainingCorpus):
    """Text that is labelled with the matches of a list, and then any labelled sentences."""

    names: NameList
    source: str
    """That of all the text's sentences. They count as one file, which labels the list's types."""

    def features(self, chosen: FeatureSet, is_new: bool) -> FeatureSet:
        """With the list as a lexicon, and with the parts of words by which new names are known."""
        if is_new and not self.tokenizer.by_character and "spelling" not in chosen.groups:
            chosen = chosen.with_group("spelling", "grams4", "suffix5", "suffix6")
        chosen, name = chosen.with_resource(NAMES, Phrases.kind, NAMES)
        spec = replace(chosen.resources[name], options={NAMES: self.names})
        chosen = replace(chosen, resources={**chosen.resources, name: spec})
        return chosen.with_group(name, *Phrases.usual_groups(name, NAMES)[name])

    def doubted(self, data: TrainingData, seed: int) -> tuple[TrainingData, int]:
        """With the likely names that the list lacks made unknown, and how many tokens they have."""
        blind = [
            name
            for name, group in data.space.groups.items()
            if not any(view.partition(".")[0] in data.label_resources for view in group.views)
        ]
        types = set(type_counts(s for s in self if s.source == self.source))
        return with_doubts(data, self.source, types, blind, seed)

    def settings(self, asked: Settings, data: TrainingData) -> Settings:
        """A pilot run would choose a threshold that finds only what the list has."""
        unset = asked.threshold is None and data.dev is None and data.start is None
        return replace(asked, threshold=_THRESHOLD) if unset else asked

    def trainer(self, jobs: int | None) -> Trainer:
        """Among unknown tokens nothing says whether two words are one name or two. Entities seldom
        touch, so unless labels or an earlier model know better, that has a cost."""

        def stages(
            data: TrainingData, settings: Settings, plan: Plan, seed: int
        ) -> Iterator[Stage]:
            task = data.task
            assert isinstance(task, EntityTask)
            uninformed = data.start is None and all(s.source == self.source for s in self)
            costs = np.float32(_TOUCHING_COST * uninformed) * np.outer(task.closes, task.opens)
            for stage in native_stages(data, settings, plan, seed, jobs):
                states, transitions = stage.weights
                yield stage._replace(weights=Weights(states, transitions - costs))

        return stages

    def record(self, data: TrainingData, result: FitResult, unknown: int) -> dict[str, Any]:
        """For the model's provenance."""
        new = _new_names(self, data, result).most_common(_NEW_NAMES_KEPT)
        return {
            "list": self.names.source,
            "entries": len(self.names),
            "matches": sum(len(s.spans) for s in self if s.source == self.source),
            "unknown_tokens": unknown,
            "new": [{"name": name, "type": kind, "count": count} for (name, kind), count in new],
        }


def _new_names(
    corpus: ListedCorpus, data: TrainingData, result: FitResult
) -> Counter[tuple[str, str]]:
    """What the model finds in the text and the list lacks, each under its commonest form."""
    decoder = Decoder.of(data.task, result.weights.transitions, result.threshold)
    scored = data.train.scored_parts(result.weights, decoder, data.votes(result.settings))
    parts = [(decoder.find(*part), part[1]) for part in scored]
    pieces, starts, found = data.train.sentences, data.train.design.starts, Counter[Any]()
    clean = data.splitter.tokenizer.clean
    for index, begin, end, kind, _ in joined(parts, data.task.types).spans:
        if (piece := pieces[index]).source == corpus.source:
            text, offsets = piece.located
            name = text[offsets[begin - starts[index]][0] : offsets[end - starts[index] - 1][1]]
            found[" ".join(clean([name])[0].split()), data.task.types[kind]] += 1
    types = set(corpus.names.types)
    listed = {"".join(name.lower().split()) for name in clean(list(corpus.names.phrases))}
    usual: dict[str, tuple[str, str]] = {}
    new = Counter[tuple[str, str]]()
    for (name, kind), count in found.most_common():
        if (plain := "".join(name.lower().split())) not in listed and kind in types:
            new[usual.setdefault(plain, (name, kind))] += count
    return new


def _sources_in_words(sentences: Iterable[Sentence]) -> str:
    first, *others = dict.fromkeys(sentence.source or "the text" for sentence in sentences)
    return first + f" and {len(others):,} more" * bool(others)


def listed_corpus(
    given: Iterable[Input] | StrPath, names: Names | NameList, init: Model | None = None
) -> ListedCorpus:
    """`given` is raw texts, lists of tokens and labelled sentences, in any mixture, or a path."""
    names = NameList.of(names)
    plain, labelled = texts.texts_and_labelled(given)
    if not any(sentence.tokens or sentence.located[0].strip() for sentence in plain):
        raise CrfnerError(
            f"{option('names')} labels plain text, and none was given; to use a list as a feature "
            "of a labelled corpus, add it as a lexicon"
        )
    labelled = list(checked_corpus(labelled, "training")) if labelled else []
    if (labelled and task_of(labelled) is not EntityTask) or (init and init.task != "ner"):
        raise CrfnerError(f"{option('names')} trains a model that finds entities, and no other")
    known = init.tokenizer if init else Tokenizer.fit(labelled) if labelled else None
    if texts.is_unspaced(plain):
        tokenizer, cut = Tokenizer.new(by_character=True), known if labelled else None
    else:
        tokenizer = cut = known or texts.fitting_tokenizer(plain, names)
    source = f"{_sources_in_words(plain)}, matched with {names.source}"
    plain = [replace(s, source=source) for s in texts.split(plain, tokenizer)]
    plain = with_matches(plain, Matcher(names, tokenizer.split))
    if not any(sentence.spans for sentence in plain):
        raise error_at(names.source, None, "none of its names was found in the text")
    if absent := sorted(set(names.types) - set(type_counts(plain)) - {UNKNOWN}):
        warn(f"{names.source}: the text has none of its names of the type {', '.join(absent)}")
    corpus = training_corpus([*plain, *labelled], cut)
    return ListedCorpus(
        corpus.sentences, EntityTask, corpus.tokenizer, corpus.breaks, names, source
    )


def read_listed(
    read_corpus: CorpusReader,
    paths: Sequence[str],
    lists: Sequence[str],
    type_names: TypeMap,
    init: Model | None,
    dev: str | None,
) -> tuple[ListedCorpus, Corpus | None]:
    """The corpus of files that may be text or labelled, and the dev corpus."""
    names, corpora = NameList.of(lists), {}
    given: list[Sentence] = []
    for path in paths:
        if (plain := texts.read_text(path, read_corpus.options)) is None:
            corpora[f"train {path}"] = read_for_task(read_corpus, path, EntityTask.name)
        given += plain or ()
    if dev is not None:
        corpora["dev"] = read_for_task(read_corpus.gold, dev, EntityTask.name)
    corpora = with_types_mapped(corpora, type_names, names.types)
    held_out = corpora.pop("dev", None)
    given += [sentence for corpus in corpora.values() for sentence in corpus]
    given = as_complete(given) if read_corpus.options.complete else given
    return listed_corpus(given, names.mapped(type_names), init), held_out
