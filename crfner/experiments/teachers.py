"""Any system as a teacher, which labels plain text. Its labels are kept, since they cost most."""

import hashlib
import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

from crfner.corpus.corpus import Corpus
from crfner.corpus.sentence import Sentence, Span
from crfner.errors import error_at
from crfner.experiments.signatures import file_checksum, fingerprint
from crfner.experiments.systems import Loaded, load_system, locate_system
from crfner.features.views import Group
from crfner.features.workload import workload
from crfner.files import StrPath
from crfner.formats.reading import read
from crfner.model.predictor import Model
from crfner.model.tasks import EntityTask
from crfner.resources.store import Store
from crfner.text.batch import runs_of
from crfner.text.located import Spans, covering_spans, located_spans
from crfner.training.loop import Progress
from crfner.version import VERSION

_TOKENS_AT_ONCE = 5000  # some seconds' work for an encoder, which is all that an interruption loses
_LABELS = Store("teachers", "labels")


@dataclass(frozen=True)
class Teacher:
    name: str
    locate: Callable[[Sequence[Sentence]], list[Spans]]
    """Gives located spans, which mean the same however a student splits the text."""
    checksum: str
    """Changes whenever its labels could."""
    device: str | None = "cpu"
    """None for a file of predictions, which runs nowhere and knows only its own sentences."""


def teacher_of(name: str, loaded: Loaded, checksum: str, jobs: int | None = 1) -> Teacher:
    if isinstance(model := loaded.finder, Model) and model.task != EntityTask.name:
        raise error_at(name, None, f"is for the task {model.task}; a teacher must find entities")
    return Teacher(name, workload(jobs=jobs)(loaded.locate), checksum, loaded.device)


def _unspaced(sentence: Sentence) -> Sentence:
    """With a text that has no spaces, which is the same however the sentence was split."""
    text, offsets = sentence.located
    before = [0, *accumulate(not character.isspace() for character in text)]
    places = tuple((before[start], before[end]) for start, end in offsets)
    return replace(sentence, text="".join(text.split()), offsets=places)


def _file_teacher(name: str, predicted: Corpus) -> Teacher:
    known = {each.text: located_spans(each) for each in map(_unspaced, predicted)}

    def spans_of(sentence: Sentence) -> Spans:
        unspaced = _unspaced(sentence)
        if unspaced.text not in known:
            cause = f"has no prediction for the text that begins {' '.join(sentence.tokens[:8])!r}"
            raise error_at(name, None, cause)
        return located_spans(sentence, covering_spans(unspaced, known[unspaced.text]))

    checksum = fingerprint(list(known.items()))
    return Teacher(name, lambda texts: list(map(spans_of, texts)), checksum, None)


def open_teacher(
    name: str,
    corpus: Sequence[Sentence],
    *,
    groups: Iterable[Group] = (),
    read_corpus: Callable[[StrPath], Corpus] = read,
    device: str = "auto",
    jobs: int | None = 1,
) -> Teacher:
    """`name` is anything that `crfner compare` takes as a system. Of several seeds, the first."""
    kind, place = locate_system(name)
    if kind == "predictions":
        return _file_teacher(name, read_corpus(place))
    loaded = next(load_system(kind, place, corpus, groups, device))
    if isinstance(loaded.finder, Model):
        identity: list[object] = [file_checksum(place), loaded.finder.space.custom]
    else:
        from crfner.neural.checkpoints import weights_checksum

        identity = [weights_checksum(loaded.finder), loaded.splitter]
    return teacher_of(name, loaded, fingerprint(identity), jobs)


def _key(teacher: Teacher, text: Sentence) -> bytes:
    description = json.dumps([VERSION, teacher.checksum, text.text, text.tokens, text.columns])
    return hashlib.sha256(description.encode()).digest()[:16]


def label_texts(
    teacher: Teacher, texts: Sequence[Sentence], progress: Progress | None = None
) -> list[Spans]:
    """The teacher's located spans. It is asked only about texts that it has not labelled before."""
    if teacher.device is None:
        return teacher.locate(texts)
    keys = [_key(teacher, text) for text in texts]
    kept = _LABELS.get(keys)
    new = [index for index, key in enumerate(keys) if key not in kept]
    for run in runs_of((len(texts[index].tokens) for index in new), _TOKENS_AT_ONCE):
        if progress:
            progress(len(texts) - len(new) + run.start, len(texts), "texts labelled")
        found = zip(new[run], teacher.locate([texts[index] for index in new[run]]), strict=True)
        entries = {keys[index]: json.dumps(spans).encode() for index, spans in found}
        _LABELS.put(entries)
        kept |= entries
    return [tuple(Span(*span) for span in json.loads(kept[key])) for key in keys]
