"""From a corpus to a model: choose the features, encode, fit, and assemble."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from crfner.bundled import bundled_folder
from crfner.cache import built_name, cached_file
from crfner.corpus.corpus import Corpus
from crfner.corpus.incomplete import as_complete, assumptions, for_training, type_counts
from crfner.corpus.schemes import PLAIN
from crfner.corpus.sentence import Sentence
from crfner.corpus.tokenizer import Tokenizer
from crfner.crf.online import MAX_KINDS
from crfner.errors import CrfnerError, Notify, error_at, warn
from crfner.features.casing import Casing
from crfner.features.feature_set import FeatureSet
from crfner.features.resource import Context, Resource, ResourceSpec, resource_class
from crfner.features.sources import DATA, source_path
from crfner.features.space import FeatureSpace
from crfner.features.views import Group, checked_groups
from crfner.features.workload import workload
from crfner.files import StrPath
from crfner.formats.reading import read, warn_if_plain_tags
from crfner.model import load
from crfner.model.predictor import Model, text_splitter
from crfner.model.segmenter import Segmenter, SegmenterViews
from crfner.model.tagger import Tagger
from crfner.model.tasks import Task
from crfner.text.documents import document_numbers
from crfner.text.labelled import Labelled
from crfner.text.splitter import Splitter
from crfner.training.assembly import assemble
from crfner.training.corpus import (
    TrainingCorpus,
    check_curriculum_suits,
    checked_corpus,
    training_corpus,
)
from crfner.training.curriculum import Curriculum
from crfner.training.data import EncodedCorpus, TrainingData, Weights
from crfner.training.feature_choice import choose_features, features_to_continue
from crfner.training.gold import gold_and_sets
from crfner.training.loop import Progress, fit
from crfner.training.names.name_list import Names
from crfner.training.names.supervision import ListedCorpus, listed_corpus
from crfner.training.nested import carried_over
from crfner.training.settings import Settings, warn_of_idle
from crfner.training.stages import crfsuite_stages
from crfner.training.twins import USUAL_SHARE, Twins, twinned_sentences
from crfner.training.words import with_units, word_units

BACKENDS = ("native", "crfsuite")


def _with_trained_segmenter(spec: ResourceSpec, notify: Notify) -> ResourceSpec:
    """A segmenter of data:NAME names a corpus. It is trained once, and its file is used."""
    if spec.kind != SegmenterViews.kind or not spec.sources[0].startswith(DATA):
        return spec
    corpus = source_path(spec.sources[0], notify)
    sets = [path.read_text("utf-8") for path in bundled_folder("features").glob("segment*")]

    def build() -> Tagger | Segmenter:
        notify(f"Training a segmenter on {corpus}; it is kept for later runs.")
        return train(read(corpus, format="segmented"))

    path = cached_file(built_name(corpus, sets, ".crfner"), load, build)
    return replace(spec, sources=(str(path),))


def _train_segmenter(text: list[Sentence], earlier: Segmenter | None) -> Segmenter:
    segmenter = train(text, features=None if earlier else "unspaced", init=earlier)
    assert isinstance(segmenter, Segmenter)
    return segmenter


def _with_documents(space: FeatureSpace, read: bool) -> FeatureSpace:
    """Resources read each training sentence alone, so that a lone sentence loses nothing. The same
    weights then gain nearly as much from documents as if they had been fitted to those."""
    resources = {name: each.with_documents(read) for name, each in space.resources.items()}
    return replace(space, resources=resources)


def _open_resources(
    features: FeatureSet,
    sentences: Sequence[Sentence],
    splitter: Splitter,
    init: Model | None,
    notify: Notify,
) -> dict[str, Resource]:
    """Those of the model to continue, and then those that only `features` has."""
    resources = _with_documents(init.space, False).resources if init else {}
    for name in init.provenance["label_lexicons"] if init else ():
        resources[name] = resources[name].continued(sentences)
    context = Context(sentences, splitter.tokenizer, resources, notify, word_units(splitter))
    for name, spec in features.needed_resources().items():
        if name not in resources:
            resources[name] = resource_class(spec.kind).open(
                _with_trained_segmenter(spec, notify), context
            )
    return resources


def _casings(
    split: Labelled, tokenizer: Tokenizer, settings: Settings, init: Model | None
) -> tuple[Casing, Casing] | None:
    """As `Casing.fit`. A model that trusts case everywhere goes on doing so, unless asked."""
    earlier = init.space.casing if init else None
    trusting = init is not None and earlier is None and settings.caseless is None
    if trusting or settings.caseless == 0 or tokenizer.by_character:
        return None
    return Casing.fit(split.batch.sentences, earlier)


def _learnt(
    space: FeatureSpace, task: Task, split: Labelled, gold: np.ndarray, settings: Settings
) -> tuple[EncodedCorpus, Twins | None]:
    """The training corpus and its twins, encoded as the space learns their attributes."""
    tokens, columns = split.batch.sentences, split.batch.columns
    # An encoder would take twice as long if every sentence had a twin.
    fixed = settings.algorithm == "lbfgs" or any(each.is_slow for each in space.resources.values())
    share, count = settings.caseless or USUAL_SHARE, len(tokens) if space.casing else 0
    twinned = twinned_sentences(count, share, fixed)
    documents = document_numbers(split.batch, True) if space.reads_document else None
    design = space.encode(tokens, columns, True, twinned.tolist(), documents)
    encoded = EncodedCorpus(split, design.part(0, len(tokens)), task.allowed(tokens))
    encoded = encoded.in_documents(space, documents)
    return encoded, Twins(design, gold, twinned).with_gold(gold) if count else None


def encode_corpora(
    corpus: Iterable[Sentence],
    features: FeatureSet,
    dev: Iterable[Sentence] | None = None,
    *,
    init: Model | None = None,
    tokenizer: Tokenizer | None = None,
    notify: Notify | None = None,
    words_from: TrainingCorpus | None = None,
) -> TrainingData:
    """Open the resources and encode the corpora. With `init`, its features grow to fit.

    `words_from` is the part of the corpus that shows where words begin, if not all of it does.
    """
    corpus = training_corpus(corpus, tokenizer)
    if not 0 < len(features.groups) <= MAX_KINDS:
        raise CrfnerError(f"a feature set needs between 1 and {MAX_KINDS} groups")
    try:
        settings = Settings().updated(features.training)
    except CrfnerError as error:
        raise CrfnerError(f"feature set {features.name}: {error}") from error
    task = init.labelling.extended(corpus) if init else corpus.task.of(corpus)
    tokenizer, breaks = (init or corpus).tokenizer, (init or corpus).breaks
    if settings.split and tokenizer.by_character:
        raise CrfnerError("split is for a corpus of words, and this one is of characters")
    if settings.split:
        tokenizer = replace(tokenizer, by_space=settings.split == "spaces")
    splitter = text_splitter(task, features.groups, tokenizer, breaks)
    if settings.split != "spaces":
        splitter = with_units(splitter, words_from or corpus, init, _train_segmenter)
    given = for_training(corpus.sentences, task.types) if task.has_outside else corpus.sentences
    split = Labelled.of(given, splitter, task.longest_sentence)
    split.warn_if_unreachable("training")
    notify = notify or (lambda _: None)
    for assumption in assumptions(given, task.has_outside):
        notify(f"{assumption}.")
    sentences = split.pieces
    resources = _open_resources(features, sentences, splitter, init, notify)
    if init:
        space = replace(init.space.copy(), groups=features.groups, resources=resources)
    else:
        space = FeatureSpace(features.groups, resources, features.custom)
    casing, space.casing = _casings(split, tokenizer, settings, init) or (None, None)
    gold, sets = gold_and_sets(task, sentences)
    encoded, twins = _learnt(space, task, split, gold, settings)
    space.casing = casing
    from_labels = [name for name, resource in space.resources.items() if resource.hides_labels]
    space = replace(space, resources={name: each.whole() for name, each in space.resources.items()})
    data = TrainingData(
        features,
        settings,
        space,
        task,
        splitter,
        encoded,
        gold,
        sets,
        type_counts(given) + Counter(init.entities if init else ()),
        label_resources=from_labels,
        start=_carried_over(init, space, len(task)) if init else None,
        start_inner=carried_over(init.inner, _sources(init, space), task)
        if init and init.inner
        else None,
        start_threshold=init.threshold if init else None,
        twins=twins,
    )
    if space.reads_document or data.votes(settings):  # other models do not look for documents
        data = replace(data, space=_with_documents(space, True))
    if dev is None:
        return data
    held_out = checked_corpus(dev, "dev")
    if isinstance(dev, Corpus) and dev.predictions:
        raise error_at(
            dev.path, None, "holds the predictions of crfner tag, so it cannot be a dev set"
        )
    if task.scheme == PLAIN and not all(sentence.has_plain_tags for sentence in held_out):
        raise CrfnerError('the dev corpus lacks a tag for each token; read it with scheme="plain"')
    return replace(data, dev=data.encode(held_out, "dev"))


def _sources(init: Model, space: FeatureSpace) -> np.ndarray:
    """Each attribute's number in the earlier model; -1 if it is new."""
    sources = np.full(space.attributes, -1, np.int32)
    for before, after in zip(init.space.blocks(), space.blocks(), strict=False):
        sources[after.attributes()[: before.keys]] = before.attributes()
    return sources


def _carried_over(init: Model, space: FeatureSpace, labels: int) -> Weights:
    """An earlier model's weights, with zeros for the groups, attributes and labels that are new."""
    old, sources = len(init.labelling), _sources(init, space)
    transitions = np.zeros((labels, labels), np.float32)
    transitions[:old, :old] = init.transitions
    return Weights(init.weights.taken(sources, labels), transitions)


def _warn_of_dev_only_types(data: TrainingData) -> None:
    dev = data.dev.split.given if data.dev else ()
    if unknown := {span.type for s in dev for span in s.all_spans}.difference(data.task.types):
        warn(f"the dev corpus has types that training lacks: {', '.join(sorted(unknown))}")


def _check_continuable(init: Model, corpus: TrainingCorpus) -> None:
    if init.task != corpus.task.name:
        raise CrfnerError(f"the model to continue is for {init.task}, and this corpus is not")
    regroups = corpus.task.splits_text and (init.words or init.tokenizer.by_character)
    if init.tokenizer.by_character != corpus.tokenizer.by_character and not regroups:
        old, new = (
            ("characters", "words") if init.tokenizer.by_character else ("words", "characters")
        )
        warn(f"the model to continue splits text into {old}, but this corpus is of {new}")


def train(
    corpus: Iterable[Any] | StrPath,
    dev: Iterable[Sentence] | None = None,
    *,
    names: Names | None = None,
    features: StrPath | FeatureSet | None = None,
    groups: Iterable[Group] = (),
    settings: Mapping[str, Any] | None = None,
    init: Model | StrPath | None = None,
    complete: bool = False,
    curriculum: Curriculum | str | None = None,
    backend: str = "native",
    seed: int = 0,
    n_jobs: int | None = 1,
    progress: Progress | None = None,
) -> Tagger | Segmenter:
    """Train a tagger of entities or of plain tags or, on segmented text, a segmenter.

    `dev` picks the best stage. `features` is a bundled set's name or a TOML file, `groups` are
    your own, and `settings` override the set's [training] table. `init` is a model to continue
    from, whose features are kept. `progress(done, total, status)` is called after each stage.

    A type that one file never labels, while another or `init` does, is taken as unknown in that
    file. `complete` says that every file labels every type.

    With `names`, the corpus is plain texts or their file, and may have labelled sentences too.
    `names` is the file of a list of names and types, {name: type}, or {type: names}.
    """
    groups = checked_groups(groups)
    earlier = init if init is None or isinstance(init, Model) else load(init, groups=groups)
    if names is not None:
        corpus = listed_corpus(corpus, names, earlier)
    if isinstance(corpus, Corpus):
        warn_if_plain_tags(corpus)
    corpus = training_corpus(corpus)  # type: ignore[arg-type] # it refuses a path
    if complete:
        corpus = replace(corpus, sentences=as_complete(corpus))
        dev = dev and as_complete(checked_corpus(dev, "dev"))
    if not isinstance(seed, Integral) or seed < 0:
        raise CrfnerError(f"seed must be a whole number from 0, not {seed!r}")
    seed = int(seed)
    if backend not in BACKENDS:
        raise CrfnerError(f"backend must be {' or '.join(BACKENDS)}, not {backend!r}")
    if backend == "crfsuite" and (init is not None or curriculum is not None):
        raise CrfnerError(
            "CRFsuite cannot start from given weights, so it can neither warm-start from a model "
            "nor follow a curriculum; use the native backend"
        )
    listed = corpus if isinstance(corpus, ListedCorpus) else None
    if backend == "crfsuite" and listed:
        raise CrfnerError("CRFsuite cannot learn from a list of names; use the native backend")
    if earlier is None:
        chosen = choose_features(features, corpus, groups)
    else:
        chosen = features_to_continue(earlier, features, groups)
        _check_continuable(earlier, corpus)
    Settings().updated(settings or {})  # refused in its own name, not the feature set's
    if curriculum is not None and not isinstance(curriculum, Curriculum):
        curriculum = Curriculum(curriculum)
    if curriculum is not None and not callable(curriculum.difficulty):
        check_curriculum_suits(corpus.task)

    def notify(message: str) -> None:
        if progress:
            progress(0, 0, message)

    chosen = chosen.with_settings(settings or {})
    if listed:
        chosen = listed.features(chosen, is_new=earlier is None)
    if backend == "crfsuite":
        chosen = chosen.with_settings({"algorithm": "lbfgs"})
    with workload(jobs=n_jobs, progress=progress, cached=True):
        data = encode_corpora(corpus, chosen, dev, init=earlier, notify=notify)
    _warn_of_dev_only_types(data)
    used, trainer = data.settings, crfsuite_stages if backend == "crfsuite" else None
    warn_of_idle(settings or (), [used.algorithm], corpus.task)
    if listed:
        data, unknown = listed.doubted(data, seed)
        used, trainer = listed.settings(used, data), listed.trainer(n_jobs)
    result = fit(
        data,
        used,
        seed=seed,
        curriculum=curriculum,
        trainer=trainer,
        jobs=n_jobs,
        progress=progress,
    )
    notes = {"seed": seed, "backend": backend, "curriculum": curriculum and curriculum.name}
    if listed:
        notes["names"] = listed.record(data, result, unknown)
    return assemble(data, result, notes, earlier)
