"""A teacher labels plain text, a student learns from that, and both are measured."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from crfner.corpus.copies import NearCopies, Words, words_of
from crfner.corpus.incomplete import type_counts
from crfner.corpus.sentence import Sentence, checksum
from crfner.corpus.type_map import TypeMap, mapped_spans
from crfner.errors import CrfnerError, error_at, option, warn
from crfner.experiments.relevance import rank
from crfner.experiments.systems import Prediction, timed
from crfner.experiments.teachers import Teacher, label_texts
from crfner.features.feature_set import FeatureSet
from crfner.features.workload import workload
from crfner.formats.streaming import Passage
from crfner.model.predictor import Model
from crfner.resources.hub import PREFIX as HUB
from crfner.scoring.counts import Counts, count
from crfner.scoring.significance import Difference, paired_test
from crfner.text.labelled import Labelled
from crfner.text.located import covering_spans, cut_to_fit
from crfner.text.splitter import Splitter
from crfner.training.corpus import TrainingCorpus
from crfner.training.loop import Progress
from crfner.training.pipeline import train
from crfner.training.student import check_student_features, train_student

TOKEN_LIMIT = 1_000_000  # how much text a teacher labels by default
_READ_PER_CHOSEN = 20  # tokens; the rest of a longer input is never read
_PROBE_TEXTS, _TIMED_TEXTS, _TIMED_SECONDS = 20, 2000, 2.0


class PlainText(NamedTuple):
    texts: list[Sentence]
    """Whole documents, in the student's tokens."""
    held_out: NearCopies
    repeats: int
    """How many were left out for having the words of an earlier or a labelled text."""
    dev_copies: int
    over_limit: int
    by_nearness: bool
    """Whether the limit kept those most like the labelled sentences, or else a random sample."""
    splitter: Splitter
    """The student's."""

    def describe(self) -> str:
        tokens = sum(len(text.tokens) for text in self.texts)
        how = "as the least like the labelled ones" if self.by_nearness else "at random"
        left_out = {
            " that repeat an earlier or a labelled text": self.repeats,
            " that are near copies of dev or excluded sentences": self.dev_copies,
            f", {how}, to keep within {option('limit')}": self.over_limit,
        }
        said = (f" Left out {number:,}{why}." for why, number in left_out.items() if number)
        return f"Chose {len(self.texts):,} new texts ({tokens:,} tokens).{''.join(said)}"


def _split(
    corpus: TrainingCorpus, splitter: Splitter, sentences: Sequence[Sentence]
) -> list[Sentence]:
    """As training would split them. Sentences with columns keep the tokens that those fit."""
    splitter = replace(splitter, keeps_tokens=any(each.columns for each in sentences))
    return Labelled.of(sentences, splitter, corpus.task.longest_sentence).pieces


def _unlabelled(document: Passage, splitter: Splitter) -> Sentence:
    """The tokenizer alone leaves a phrase of Thai whole, so an entity would take all of it."""
    text = document.unlabelled(splitter.tokenizer)
    return Labelled.of([text], splitter).gold[0] if splitter.words else text


def choose_text(
    documents: Iterable[Passage],
    corpus: TrainingCorpus,
    dev: Sequence[Sentence],
    limit: int,
    progress: Progress | None = None,
    splitter: Splitter | None = None,
) -> PlainText:
    """Up to `limit` tokens of new documents, in the order that they came in. `splitter` is that of
    a model of the corpus, which knows more than the corpus's tokenizer does."""
    splitter = splitter or Splitter(corpus.tokenizer, corpus.breaks)
    held_out = NearCopies(words_of(each.tokens) for each in (*dev, *_split(corpus, splitter, dev)))
    labelled = [words_of(each.tokens) for each in _split(corpus, splitter, corpus.sentences)]
    known = {*labelled, *(words_of(each.tokens) for each in corpus)}
    read: list[Passage] = []

    def reading() -> Iterator[Words]:
        tokens, most = 0, _READ_PER_CHOSEN * limit
        for document in documents:
            text = _unlabelled(document, splitter)
            if words := words_of(text.tokens):
                read.append(Passage(document.line, document.text, document.sentence))
                yield words
                if progress and len(read) % 1000 == 0:
                    progress(tokens, most, "tokens")
            if (tokens := tokens + len(text.tokens)) >= most:
                return

    order, by_nearness = rank(reading(), labelled)
    chosen: dict[int, Sentence] = {}
    repeats = dev_copies = too_many = 0
    room = limit
    for place, index in enumerate(order):
        text = _unlabelled(read[index], splitter)
        if (words := words_of(text.tokens)) in known:
            repeats += 1
        elif words in held_out:
            dev_copies += 1
        elif len(text.tokens) > limit:
            too_many += 1
        elif (room := room - len(text.tokens)) < 0:
            too_many += len(order) - place
            break
        else:
            known.add(words)
            chosen[index] = text
    texts = [chosen[index] for index in sorted(chosen)]
    return PlainText(texts, held_out, repeats, dev_copies, too_many, by_nearness, splitter)


def _check_types(name: str, found: Counter[str], known: set[str]) -> None:
    foreign = ", ".join(f"{kind} ({found[kind]:,})" for kind in sorted(found.keys() - known))
    remedy = f"Rename them with {option('map')}; the training corpus has {', '.join(sorted(known))}"
    if not found:
        raise error_at(name, None, "found no entities in the text, so it has nothing to teach")
    if known.isdisjoint(found):
        raise error_at(name, None, f"found only types of its own: {foreign}. {remedy}")
    if foreign:
        warn(f"{name} found types of its own, which are left out: {foreign}. {remedy}")
    if missing := ", ".join(sorted(known.difference(found))):
        warn(f"{name} found no {missing} in the text, so the student may find few")


def model_labelled(
    teacher: Teacher,
    plain: PlainText,
    corpus: TrainingCorpus,
    names: TypeMap,
    progress: Progress | None = None,
) -> list[Sentence]:
    """The text as sentences to train on, with the teacher's entities of the corpus's types."""
    found = [
        mapped_spans(covering_spans(text, located), names)
        for text, located in zip(
            plain.texts, label_texts(teacher, plain.texts, progress), strict=True
        )
    ]
    known = set(type_counts(corpus))
    _check_types(teacher.name, Counter(span.type for spans in found for span in spans), known)
    labelled = [
        text.with_spans(span for span in spans if span.type in known)
        for text, spans in zip(plain.texts, found, strict=True)
    ]
    # A dev sentence may be only a part of a document, so each part is checked too.
    pieces = _split(corpus, plain.splitter, labelled)
    pieces = [piece for piece in pieces if words_of(piece.tokens) not in plain.held_out]
    return [replace(piece, text=None, offsets=None) for piece in pieces]


def teaching_record(teacher: Teacher, taught: Sequence[Sentence]) -> dict[str, object]:
    """For the student's provenance."""
    return {
        "teacher": teacher.name if teacher.name.startswith(HUB) else Path(teacher.name).name,
        "teacher_checksum": teacher.checksum,
        "sentences": len(taught),
        "tokens": sum(len(sentence.tokens) for sentence in taught),
        "data": checksum(taught),
    }


class Taught(NamedTuple):
    student: Model
    untaught: Model
    """With the student's features, and only the labelled sentences."""
    plain: PlainText


def distil(
    teacher: Teacher,
    documents: Iterable[Passage],
    corpus: TrainingCorpus,
    dev: Sequence[Sentence] | None,
    features: FeatureSet,
    *,
    map: TypeMap,
    exclude: Iterable[Passage] = (),
    limit: int = TOKEN_LIMIT,
    seed: int = 0,
    jobs: int | None = 1,
    progress: Progress | None = None,
) -> Taught:
    """`map` renames the teacher's types. Near copies of `dev` and `exclude` are not taught."""
    check_student_features(features)
    # This is quick, and finds any fault in the features before the teacher's long work.
    untaught = train(corpus, dev, features=features, seed=seed, n_jobs=jobs, progress=progress)
    held_out = [*(dev or ()), *(text.unlabelled(untaught.tokenizer) for text in exclude)]
    plain = choose_text(documents, corpus, held_out, limit, progress, untaught.splitter)
    if not plain.texts:
        raise CrfnerError(f"there is no new text for the teacher to label. {plain.describe()}")
    if progress:
        progress(0, 0, plain.describe())
    with workload(progress=None):  # a teacher's encoder would restart the count for each batch
        taught = model_labelled(teacher, plain, corpus, map, progress)
    record = teaching_record(teacher, taught)
    student = train_student(corpus, taught, dev, features, record, seed, progress)
    return Taught(student, untaught, plain)


def model_counts(model: Model, given: Sequence[Sentence]) -> Counts:
    gold, predicted, _ = model.answer(given)
    return count(gold, predicted)


def teacher_counts(
    teacher: Teacher, given: Sequence[Sentence], names: TypeMap, progress: Progress | None = None
) -> Counts:
    """As `model_counts`. Types of the teacher's own count as errors, as they do in `compare`."""
    with workload(cached=True):  # a contextual teacher has most likely met this corpus in training
        located = label_texts(teacher, [sentence.with_spans(()) for sentence in given], progress)
    gold = list(map(cut_to_fit, given, located))
    found = [mapped_spans(spans, names) for spans in map(covering_spans, gold, located)]
    return count(gold, found)


def _speed(
    find_spans: Callable[[Sequence[Sentence]], Prediction],
    texts: Sequence[Sentence],
    on_cpu: bool = True,
) -> float | None:
    """Tokens a second. A slow system is timed on only the first few texts."""
    _, speed = timed(find_spans, texts[:_PROBE_TEXTS], on_cpu)
    if speed and speed * _TIMED_SECONDS < sum(len(text.tokens) for text in texts):
        return speed
    return timed(find_spans, texts, on_cpu)[1]


class Measured(NamedTuple):
    counts: Counts | None
    """On the dev set."""
    tokens_per_second: float | None


class Verdict(NamedTuple):
    systems: dict[str, Measured]
    """Of "teacher", "student" and "untaught"."""
    gain: Difference | None
    """The student's F1 minus the untaught model's."""


def judge(
    teacher: Teacher,
    student: Model,
    untaught: Model,
    dev: Sequence[Sentence] | None,
    plain: PlainText,
    names: TypeMap,
    progress: Progress | None = None,
) -> Verdict:
    """Speed is taken first, while the models have no words in their caches."""
    texts = (dev or plain.texts)[:_TIMED_TEXTS]
    systems = {}
    for name, model in ("student", student), ("untaught", untaught):
        speed = _speed(model.find_spans, texts)
        systems[name] = Measured(model_counts(model, dev) if dev else None, speed)
    speed = counts = None
    if teacher.device:
        speed = _speed(teacher.locate, texts, teacher.device == "cpu")
        counts = teacher_counts(teacher, dev, names, progress) if dev else None
    elif dev:
        with suppress(CrfnerError):  # a file of predictions need not cover the dev set
            counts = teacher_counts(teacher, dev, names)
    ours, theirs = systems["student"].counts, systems["untaught"].counts
    gain = paired_test([ours], [theirs]) if ours and theirs else None
    return Verdict({"teacher": Measured(counts, speed), **systems}, gain)
