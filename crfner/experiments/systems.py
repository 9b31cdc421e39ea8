"""Anything that tags a test set, brought to one form: its predictions and what they cost."""

import os
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import fmean
from typing import Any, Literal, NamedTuple

from crfner.archive import is_archive
from crfner.corpus.corpus import Corpus
from crfner.corpus.incomplete import type_counts
from crfner.corpus.schemes import PLAIN
from crfner.corpus.sentence import Sentence, Span
from crfner.corpus.type_map import TypeMap, mapped_corpus, mapped_spans
from crfner.errors import CrfnerError, error_at, option, warn
from crfner.experiments.assessment import map_option, stored_map
from crfner.experiments.training_times import recalled_cpu_seconds
from crfner.features.views import Group
from crfner.files import StrPath
from crfner.formats.folders import annotation_files
from crfner.formats.pairing import in_text_of
from crfner.formats.reading import read
from crfner.model import load
from crfner.model.predictor import Model
from crfner.neural.recipes import CHECKPOINT, read_record, require_neural, run_folders
from crfner.resources.hub import PREFIX as HUB
from crfner.text.batch import Finder
from crfner.text.located import Spans, covering_spans, cut_to_fit, located_spans
from crfner.text.splitter import Splitter, general_splitter

Prediction = Sequence[Sequence[Span]]
_BASELINE_MODEL = "model.crfner"


@dataclass(frozen=True)
class System:
    """A cost is None where it is unknown, as for a file of predictions."""

    name: str
    predictions: Sequence[Prediction]
    """One for each seed. They are located spans until `on_shared_tokens` has had them."""
    tokens_per_second: float | None = None
    size_bytes: int | None = None
    training: Mapping[str, Any] = field(default_factory=dict)
    """Where the system records them: epochs, seconds, vectors, hardware."""
    trained_with: TypeMap = field(default_factory=dict)
    """A model's stored map, where the test set still has the old types."""

    @property
    def megabytes(self) -> float | None:
        return self.size_bytes and self.size_bytes / 1e6


def timed(
    find_spans: Callable[[Sequence[Sentence]], Prediction], test: Sequence[Sentence], on_cpu: bool
) -> tuple[Prediction, float | None]:
    """One pass, after one sentence to finish any lazy loading. CPU time ignores other programs."""
    unlabelled = [sentence.with_spans(()) for sentence in test]
    find_spans(unlabelled[:1])
    clock = time.process_time if on_cpu else time.perf_counter
    began = clock()
    prediction = find_spans(unlabelled)
    seconds = clock() - began
    return prediction, sum(len(s.tokens) for s in test) / seconds if seconds > 0 else None


class Loaded(NamedTuple):
    """A CRF or a checkpoint, ready to run."""

    finder: Finder
    splitter: Splitter
    source: str = ""
    device: str = "cpu"

    def locate(self, sentences: Sequence[Sentence]) -> list[Spans]:
        return self.splitter.locate(self.finder, sentences)


def load_system(
    kind: str, place: str, corpus: Sequence[Sentence], groups: Iterable[Group], device: str
) -> Iterator[Loaded]:
    """One for each seed. A neural system is given words or characters, whichever `corpus` has."""
    if kind == "model":
        model = load(place, groups=groups)
        yield Loaded(model, model.splitter, place)
        return
    from crfner.neural.checkpoints import load_checkpoint
    from crfner.neural.hardware import choose_device

    for source in map(os.fspath, run_folders(place) if os.path.isdir(place) else [place]):
        tagger = load_checkpoint(source, device)
        yield Loaded(tagger, general_splitter(corpus), source, choose_device(device).type)


def _training_facts(folders: Sequence[Path]) -> dict[str, Any]:
    try:
        records = [read_record(folder) for folder in folders]
    except CrfnerError:  # trained by another tool
        return {}
    for folder, record in zip(folders, records, strict=True):
        done, planned = len(record["epochs"]), record["settings"]["epochs"]
        if done < planned:
            warn(f"{folder}: training stopped after {done} of {planned} epochs")
    totals = {
        key: fmean(sum(epoch[key] for epoch in record["epochs"]) for record in records)
        for key in ("seconds", "cpu_seconds")
    }
    return {
        "epochs": min(len(record["epochs"]) for record in records),
        "vectors": records[0]["settings"].get("vectors"),
        "hardware": records[0]["hardware"],
        **totals,
    }


def _costs(loaded: Loaded, place: str) -> tuple[int, dict[str, Any]]:
    """Its size in bytes, and what is recorded of its training."""
    if isinstance(model := loaded.finder, Model):
        training: dict[str, Any] = {"cpu_seconds": recalled_cpu_seconds(place)}
        if model.provenance["settings"]["algorithm"] == "adagrad":
            training["epochs"] = len(model.provenance["stages"])
        return os.path.getsize(place), training
    from crfner.neural.checkpoints import size_in_bytes

    facts = _training_facts(run_folders(place)) if os.path.isdir(place) else {}
    return size_in_bytes(loaded.finder, loaded.source), facts


def _run(
    name: str, kind: str, place: str, test: Corpus, groups: Iterable[Group], device: str
) -> System:
    predictions, speeds = [], []
    one_thread: Callable[[], Any] = nullcontext
    if kind == "neural":
        from crfner.neural.hardware import one_thread
    with one_thread():
        for loaded in load_system(kind, place, test, groups, device):
            found, speed = timed(loaded.locate, test, loaded.device == "cpu")
            predictions.append(found)
            speeds += [speed] if speed else []
    names = stored_map(loaded.finder, test) if isinstance(loaded.finder, Model) else {}
    speed = fmean(speeds) if speeds else None
    return System(name, predictions, speed, *_costs(loaded, place), names)


def locate_system(name: str) -> tuple[Literal["model", "neural", "predictions"], str]:
    """What kind of system a name stands for, and its file, folder or name on the hub.

    `name` is a crfner model, a file or brat folder of predictions, a folder from
    `crfner baseline` or `crfner neural`, or hf:NAME_OR_DIR.
    """
    path = Path(name)
    if (path / _BASELINE_MODEL).is_file() and not name.startswith(HUB):
        return "model", os.fspath(path / _BASELINE_MODEL)
    if name.startswith(HUB) or (path.is_dir() and not annotation_files(path)):
        marks = (CHECKPOINT, "config.json")
        for folder in run_folders(path) if path.is_dir() else ():
            if not any((folder / mark).is_file() for mark in marks):
                cause = "holds no model; give a folder from `crfner neural` or Hugging Face"
                raise error_at(folder, None, cause)
        require_neural()
        return "neural", os.path.expanduser(name.removeprefix(HUB))
    if name != "-" and not path.exists():
        raise error_at(name, None, f"does not exist; for a Hugging Face model write {HUB}{name}")
    if path.name == CHECKPOINT:
        raise error_at(name, None, f"is part of a neural run; give its folder, {path.parent}")
    return "model" if path.is_file() and is_archive(path) else "predictions", name


def open_system(
    name: str,
    test: Corpus,
    *,
    groups: Iterable[Group] = (),
    read_corpus: Callable[[StrPath], Corpus] = read,
    device: str = "auto",
) -> Callable[[], System]:
    """Check a system now and run it later, so that a slip in the last name wastes no time."""
    kind, place = locate_system(name)
    if kind != "predictions":
        return lambda: _run(name, kind, place, test, groups, device)
    predicted = in_text_of(test, read_corpus(name))
    return lambda: System(name, [list(map(located_spans, predicted))])


def on_shared_tokens(
    test: Sequence[Sentence], systems: Sequence[System]
) -> tuple[list[Sentence], list[System]]:
    """The test set and the predictions, over tokens cut wherever any span begins or ends."""
    runs = [run for system in systems for run in system.predictions]
    shared = [
        cut_to_fit(sentence, (span for run in runs for span in run[index]))
        for index, sentence in enumerate(test)
    ]
    return shared, [
        replace(s, predictions=[list(map(covering_spans, shared, run)) for run in s.predictions])
        for s in systems
    ]


def _renamed(system: System, names: TypeMap, plain: bool = False) -> System:
    runs = [[mapped_spans(spans, names, plain) for spans in run] for run in system.predictions]
    return replace(system, predictions=runs)


def with_shared_types(
    test: Corpus, systems: Sequence[System], names: TypeMap
) -> tuple[list[Sentence], list[System]]:
    """As `on_shared_tokens`, with predicted types renamed by `names`.

    If a model was trained on renamed types, the test set and the other systems get those too,
    unless `names` renames them again.
    """
    gold, systems = on_shared_tokens(test, systems)
    mapped = [s for s in systems if s.trained_with and not names.keys() & s.trained_with.values()]
    if not mapped:
        warn_of_unmapped_gold(names, test)
        return gold, [map_types(system, names, gold) for system in systems]
    first, shared = mapped[0].name, mapped[0].trained_with
    if other := next((s.name for s in mapped if s.trained_with != shared), None):
        raise CrfnerError(
            f"{first} and {other} were trained with different {option('map')}s; first give the "
            "test set the types to compare them on, with `crfner convert --map`"
        )
    warn(f"all types were renamed as in the training of {first}, by {map_option(shared)}")
    gold = mapped_corpus(replace(test, sentences=gold), shared).sentences
    warn_of_unmapped_gold(names, gold)
    given = (_renamed(system, names) for system in systems)
    alike = (s if s.trained_with else _renamed(s, shared, test.scheme == PLAIN) for s in given)
    return gold, [map_types(system, {}, gold) for system in alike]


def warn_of_unmapped_gold(names: TypeMap, test: Sequence[Sentence]) -> None:
    gold_types = set(type_counts(test)) - set(names.values())
    if kept := [old for old in names if old in gold_types]:
        warn(
            f"{option('map')} renames only predictions here, so the test set's {', '.join(kept)} "
            "count as misses; to rename those too, first rewrite it with `crfner convert --map`"
        )


def map_types(system: System, names: TypeMap, test: Sequence[Sentence]) -> System:
    """Rename predicted types, dropping those renamed O, and warn of any the test set lacks."""
    system, known = _renamed(system, names), set(type_counts(test))
    found = Counter(span.type for spans in system.predictions[0] for span in spans)
    if strange := [f"{name} ({found[name]:,})" for name in sorted(found.keys() - known)]:
        warn(
            f"{system.name} predicts types that the test set lacks, which count as errors: "
            f"{', '.join(strange)}. Rename one with {option('map', 'FROM=TO')}, or drop it with "
            f"{option('map', 'FROM=O')}; the test set has {', '.join(sorted(known)) or 'none'}"
        )
    return system
