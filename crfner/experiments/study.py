"""CRF configurations trained over seeds and splits, with each split's features extracted once."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from crfner.corpus.parts import document_numbers
from crfner.corpus.sentence import Sentence, checksum
from crfner.corpus.tokenizer import Tokenizer
from crfner.datasets import prepared_file
from crfner.experiments.outcomes import Outcome, Run
from crfner.experiments.runner import Runner
from crfner.experiments.signatures import file_checksum, fingerprint
from crfner.experiments.splits import Split
from crfner.features.feature_set import FeatureSet
from crfner.features.workload import workload
from crfner.resources.hub import find_model
from crfner.training.corpus import TrainingCorpus
from crfner.training.curriculum import Curriculum
from crfner.training.data import EncodedCorpus, TrainingData
from crfner.training.loop import fit
from crfner.training.pipeline import encode_corpora
from crfner.training.settings import Settings, warn_of_idle


@dataclass(frozen=True)
class Configuration:
    settings: Settings
    groups: tuple[str, ...] | None = None
    """None is all of them."""
    curriculum: Curriculum | None = None


class _Data(NamedTuple):
    encoded: TrainingData
    scored: Mapping[str, EncodedCorpus]

    def fingerprint(self) -> str:
        """A user's code may depend on any module or file, so it is known by what it gave."""
        designs = [corpus.design for corpus in (self.encoded.train, *self.scored.values())]
        return fingerprint([designs, self.encoded.space.group_of_attributes()])


def _train(data: _Data, configuration: Configuration, seed: int) -> Run:
    encoded = data.encoded
    fitted = fit(
        encoded,
        # The last stage is scored. To keep the best would be to choose on the set that judges.
        replace(configuration.settings, patience=0),
        seed=seed,
        curriculum=configuration.curriculum,
        groups=configuration.groups,
    )
    counts = {
        name: encoded.counts(
            corpus, fitted.weights, fitted.threshold, fitted.inner, fitted.settings
        )
        for name, corpus in data.scored.items()
    }
    groups = list(encoded.space.groups)
    sizes = np.bincount(encoded.space.group_of_attributes(), minlength=len(groups))
    details = {
        "measure": encoded.task.measure,
        "settings": fitted.settings.to_table(),
        "stages": fitted.stages,
        "weights": int(np.count_nonzero(fitted.weights.states.values)),
        "attributes": dict(zip(groups, sizes.tolist(), strict=True)),
    }
    return Run(counts, details)


def _checksum(sentences: Sequence[Sentence]) -> str:
    """With the raw text and the documents, which `checksum` leaves out and a score depends on."""
    more = [(s.text, s.discontinuous) for s in sentences], document_numbers(sentences)
    return fingerprint([checksum(sentences), more])


def _resource_checksums(features: FeatureSet) -> dict[str, str]:
    """Of the files that may change under one name. Named data sets are pinned."""
    checksums = {}
    for spec in features.needed_resources().values():
        for source in spec.sources:
            kind, _, relative = source.partition(":")
            if kind == "hf":
                checksums[source] = find_model(source).identity()
            path = prepared_file(relative) if kind == "prepared" else source
            if path and os.path.isabs(path) and os.path.isfile(path):
                checksums[source] = file_checksum(path)
    return checksums


@dataclass(frozen=True)
class Study:
    """`splits` are one train and dev set, or the folds of a cross-validation."""

    features: FeatureSet
    splits: Sequence[Split]
    seeds: Sequence[int]
    runner: Runner
    notify: Callable[[str], None] | None = None
    """Told when a resource is being downloaded or built."""
    tokenizer: Tokenizer | None = None
    """Of the whole training corpus. Its parts would each fit one a little different, and vectors
    on unlabelled text would be trained again for every one."""

    @property
    def settings(self) -> Settings:
        return Settings().updated(self.features.training)

    @property
    def scored(self) -> list[str]:
        return list(self.splits[0].scored)

    @cached_property
    def _feature_signature(self) -> dict[str, Any]:
        tables = self.features.to_tables()
        return {
            "name": self.features.name,
            # A list, since the order of the groups decides the attributes' numbers.
            "groups": list(tables["groups"].items()),
            "resources": tables["resources"],
            "files": _resource_checksums(self.features),
        }

    def _encode(self, split: Split, watched: str | None) -> _Data:
        """From the split's training part alone, so that no lexicon knows a held-out label."""
        dev = split.scored[watched] if watched else None
        # A tokenizer for raw text is fitted to labels, so it must not have seen the held-out ones.
        tokenizer = None if any(s.has_text for s in split.train) else self.tokenizer
        encoded = encode_corpora(
            split.train, self.features, dev, tokenizer=tokenizer, notify=self.notify
        )
        scored = {name: encoded.encode(sentences, name) for name, sentences in split.scored.items()}
        # Workers only fit, so they are sent no resources and none of the user's code.
        lean = replace(
            encoded,
            space=replace(encoded.space, resources={}, custom=()),
            features=replace(encoded.features, custom=()),
        )
        return _Data(lean, scored)

    def _runner_of(self, part: int) -> Runner:
        """One that reports progress through all the splits."""
        report, parts = self.runner.progress, len(self.splits)
        if report is None:
            return self.runner
        return replace(
            self.runner,
            progress=lambda done, total, status: report(part * total + done, parts * total, status),
        )

    def run(
        self, configurations: Mapping[str, Configuration], watched: str | None = None
    ) -> dict[str, Outcome]:
        """`watched` names a scored set on which to record F1 after every stage."""
        by_split = []
        for part, split in enumerate(self.splits):
            corpora = {"train": split.train, **split.scored}
            context = {
                "data": {name: _checksum(sentences) for name, sentences in corpora.items()},
                "features": self._feature_signature,
                "watched": watched,
            }
            data = cache(partial(self._encode, split, watched))
            runner = self._runner_of(part)
            with workload(jobs=runner.jobs, progress=self.runner.progress, cached=True):
                if self.features.custom:
                    context["own_groups"] = data().fingerprint()
                by_split.append(runner.run(_train, data, configurations, self.seeds, context))
        return {
            name: Outcome(list(zip(*(runs[name] for runs in by_split), strict=True)))
            for name in configurations
        }


def plan_study(
    corpus: TrainingCorpus,
    splits: Sequence[Split],
    features: FeatureSet,
    settings: Mapping[str, Any],
    first_seed: int,
    seeds: int | None,
    runner: Runner,
    notify: Callable[[str], None] | None = None,
) -> Study:
    """`settings` override the feature set's. Folds vary already, so one seed is their default."""
    Settings().updated(settings)  # refused in their own name, not the feature set's
    features = features.with_settings(settings)
    warn_of_idle(settings, [features.training.get("algorithm", Settings.algorithm)], corpus.task)
    numbers = range(first_seed, first_seed + (seeds or (5 if len(splits) == 1 else 1)))
    return Study(features, splits, numbers, runner, notify, corpus.tokenizer)
