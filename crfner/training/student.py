"""Training a student: on model-labelled and labelled sentences together, then on the latter alone.

The teacher's sentences bring words and contexts that the few labelled ones lack. Ending on the
labelled ones corrects those of the teacher's mistakes that they contradict. Only those last
epochs enter the mean of the weights.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from statistics import fmean

import numpy as np

from crfner.corpus.sentence import Sentence
from crfner.errors import CrfnerError
from crfner.features.feature_set import FeatureSet
from crfner.features.resource import resource_class
from crfner.model.tagger import Tagger
from crfner.text.labelled import Labelled
from crfner.training.assembly import assemble
from crfner.training.corpus import TrainingCorpus
from crfner.training.data import EncodedCorpus, TrainingData
from crfner.training.loop import Progress, fit, plan_with_twins
from crfner.training.pipeline import encode_corpora
from crfner.training.settings import Settings
from crfner.training.stages import Plan, Stage, averaged_epochs, online_trainer

_EPOCHS = 5  # of each of the two kinds
_DROPOUT = 0.2  # half the usual, since so much text leaves less room to overfit


def check_student_features(features: FeatureSet) -> None:
    if any(resource_class(spec.kind).is_slow for spec in features.needed_resources().values()):
        raise CrfnerError(
            f"the feature set {features.name} runs an encoder, so a student with it would be as "
            "slow as its teacher; choose default or vectors"
        )
    if features.training.get("algorithm") == "lbfgs":
        raise CrfnerError(
            "with L-BFGS a student would forget the teacher's text as it ends on the labelled "
            "sentences; use the setting algorithm=adagrad"
        )


def _usual_threshold(*corpora: TrainingData) -> float:
    """The teacher's text makes fewer mentions new, but by less than as many true labels would."""
    return round(fmean(data.task.usual_threshold(data.train.sentences) for data in corpora), 2)


def train_student(
    corpus: TrainingCorpus,
    taught: Sequence[Sentence],
    dev: Sequence[Sentence] | None,
    features: FeatureSet,
    record: Mapping[str, object],
    seed: int = 0,
    progress: Progress | None = None,
) -> Tagger:
    """`record` goes into its provenance. It counts only `corpus` as what it was trained on."""
    together = replace(corpus, sentences=[*corpus, *taught])
    both = encode_corpora(together, features, dev, words_from=corpus)
    design, own = (
        both.train.design,
        Labelled.of(corpus.sentences, both.splitter, both.task.longest_sentence),
    )
    part = design.part(0, len(own.pieces))
    labelled = replace(both, train=EncodedCorpus(own, part), gold=both.gold[: part.tokens])
    labelled = replace(labelled, start_threshold=_usual_threshold(labelled, both))
    epochs = both.settings.epochs or _EPOCHS
    dropout = features.training.get("dropout", _DROPOUT)
    # Without dev, a pilot run would choose the threshold on sentences that the teacher has learnt.
    patience = 0 if dev is None else both.settings.patience
    settings = replace(both.settings, epochs=epochs, dropout=dropout, patience=patience)

    def stages(_: TrainingData, settings: Settings, plan: Plan, seed: int) -> Iterator[Stage]:
        data, every = both.with_twins(), [np.arange(design.sentences)] * epochs
        trainer = online_trainer(data, data.train.design, settings, seed)
        for epoch, sentences in enumerate(plan_with_twins(every, both, settings)):
            if progress:
                progress(epoch, epochs, "passes over the teacher's labels")
            trainer.epoch(sentences)
        return averaged_epochs(trainer, settings, plan)

    result = fit(labelled, settings, seed=seed, trainer=stages, progress=progress)
    return assemble(labelled, result, {"seed": seed, "model_labelled": dict(record)})
