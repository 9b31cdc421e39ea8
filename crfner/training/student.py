"""Training a student: on model-labelled and labelled sentences together, then on the latter alone.

The teacher's sentences bring words and contexts that the few labelled ones lack. Ending on the
labelled ones corrects those of the teacher's mistakes that they contradict.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from crfner.corpus.raw_text import SplitCorpus
from crfner.corpus.sentence import Sentence
from crfner.errors import CrfnerError
from crfner.features.feature_set import FeatureSet
from crfner.features.resource import resource_class
from crfner.model.tagger import Tagger
from crfner.training.assembly import assemble
from crfner.training.corpus import TrainingCorpus
from crfner.training.data import EncodedCorpus, TrainingData
from crfner.training.loop import Progress, adapted, fit
from crfner.training.pipeline import encode_corpora
from crfner.training.settings import Settings
from crfner.training.stages import Plan, Stage, native_stages

_TAUGHT_EPOCHS, _CLOSING_EPOCHS = 5, 5


def check_student_features(features: FeatureSet) -> None:
    if any(resource_class(spec.kind).is_slow for spec in features.needed_resources().values()):
        raise CrfnerError(
            f"the feature set {features.name} runs an encoder, so a student with it would be as "
            "slow as its teacher; choose default or vectors"
        )
    if features.training.get("algorithm") == "lbfgs":
        raise CrfnerError(
            "with L-BFGS a student would forget the teacher's text as it ends on the labelled "
            "sentences; give --set algorithm=adagrad"
        )


def train_student(
    corpus: TrainingCorpus,
    taught: Sequence[Sentence],
    dev: Sequence[Sentence] | None,
    features: FeatureSet,
    record: Mapping[str, object],
    seed: int = 0,
    progress: Progress | None = None,
) -> Tagger:
    both = encode_corpora(replace(corpus, sentences=[*corpus, *taught]), features, dev)
    split, design = both.train
    firsts = split.firsts[: len(corpus.sentences) + 1]
    own = SplitCorpus(corpus.sentences, split.pieces[: firsts[-1]], firsts)
    part = design.part(0, firsts[-1])
    labelled = replace(both, train=EncodedCorpus(own, part), gold=both.gold[: part.tokens])

    def trainer(_: TrainingData, settings: Settings, plan: Plan, seed: int) -> Iterator[Stage]:
        whole = [np.arange(design.sentences)] * _TAUGHT_EPOCHS
        stages = native_stages(both, settings, [*whole, *plan], seed, 1)
        return islice(stages, len(whole), None)

    settings = replace(adapted(both.settings, labelled), epochs=_CLOSING_EPOCHS)
    result = fit(labelled, settings, seed=seed, trainer=trainer, progress=progress)
    return assemble(labelled, result, {"seed": seed, "model_labelled": dict(record)})
