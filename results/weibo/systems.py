"""The systems that the Weibo tables compare, and their training."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from crfner.corpus.sentence import checksum
from crfner.experiments.outcomes import Outcome, Run
from crfner.experiments.splits import Split
from crfner.experiments.study import Configuration, Study
from crfner.scoring.counts import Counts
from crfner.training.joint import MODES, JointSettings, TrainedHead, encode_joint, fit_joint
from results.remaking import Remake, note

CHARACTERS = ("characters", "bigrams", "classes")
SEGMENTED = (*CHARACTERS, "segmentation", "marginals")
WORDS = ("word_vectors", "word_clusters")
ALL = (*SEGMENTED, "character_vectors", *WORDS)
UNLABELLED = "prepared:unlabelled/weibo.txt.gz"
LAMBDAS = (0, 0.01, 0.1, 1, 10)

PLAIN, EMBEDDED = "characters only", "+ BERT's character vectors"
UNPREPARED, BASELINE = "+ pipeline segmentation", "+ word vectors and clusters: the baseline"
DOWNLOADS, NO_VECTORS = "the set weibo-pipeline", "baseline without any vectors"
BEST_PATH = "baseline, decoding the best path"
# Each row's features, and the row that it is tested against. A bundled set has its own settings,
# and groups of ladder.toml have the baseline's.
LADDER = {
    PLAIN: ("characters", None),
    EMBEDDED: ((*CHARACTERS, "character_vectors"), PLAIN),
    UNPREPARED: ((*SEGMENTED, "character_vectors"), EMBEDDED),
    BASELINE: (ALL, UNPREPARED),
}
VARIANTS = {
    "the set weibo-poster": ("weibo-poster", PLAIN),
    DOWNLOADS: ("weibo-pipeline", PLAIN),
    "characters, with the baseline's settings": (CHARACTERS, PLAIN),
    "characters + character-position vectors and clusters": (
        (*CHARACTERS, "position_vectors", "position_clusters"),
        PLAIN,
    ),
    NO_VECTORS: (SEGMENTED, BASELINE),
    "baseline + character-position vectors": ((*ALL, "position_vectors"), BASELINE),
    "baseline, skip-gram characters for BERT's": ((*SEGMENTED, *WORDS, "own_vectors"), BASELINE),
    BEST_PATH: (ALL, BASELINE),
}

FIXED, ALONE = "fixed vectors", "lambda 0"
SPARSE, PIPELINE = "joint, segmenter with sparse features", "lambda 0 + pipeline segmentation"
STACKED = "baseline + joint"


def _counts(head: TrainedHead, gold: list) -> Counts:
    data, result = head
    return data.counts(data.encode(gold), result.weights, result.threshold)


def _train_jointly(scored: dict, pku_test: list, data, settings: JointSettings, seed: int) -> Run:
    entities, words = fit_joint(data, settings, seed)
    counts = {name: _counts(entities, gold) for name, gold in scored.items()}
    return Run(counts, {"word_f1": _counts(words, pku_test).micro.f1 if words else None})


def joint_outcomes(remake: Remake, split: Split, pku: dict) -> dict[str, Outcome]:
    weibo = remake.features("weibo", split.train)
    usual = JointSettings()
    plain = {FIXED: JointSettings(weight=0, table_rate=0)}
    plain |= {mode: JointSettings(mode) for mode in MODES}
    plain |= {f"lambda {weight}": JointSettings(weight=weight) for weight in LAMBDAS}
    families = [
        (CHARACTERS, None, plain),
        (CHARACTERS, "segment", {SPARSE: usual}),
        (SEGMENTED, None, {PIPELINE: JointSettings(weight=0)}),
        (ALL, None, {STACKED: usual}),
    ]
    train = partial(_train_jointly, split.scored, pku["test"])
    corpora = {"train": split.train, "words": pku["train"], **split.scored}
    checksums = {name: checksum(sentences) for name, sentences in corpora.items()}
    outcomes = {}
    for groups, sparse, configurations in families:
        features = weibo.without(set(weibo.groups) - set(groups))
        options = {"features": features, "segment_features": sparse, "notify": note}
        load_data = partial(encode_joint, split.train, pku["train"], UNLABELLED, **options)
        context = {"data": checksums, "features": features.to_tables(), "sparse": sparse}
        runs = remake.runner.run(train, load_data, configurations, remake.seeds, context)
        outcomes |= {name: Outcome.of(row) for name, row in runs.items()}
    return outcomes


def ordinary_outcomes(remake: Remake, split: Split) -> dict[str, Outcome]:
    features = remake.features(Path(__file__).with_name("ladder.toml"), split.train)
    if not set(ALL) <= set(features.groups):
        raise SystemExit(f"these tables need {UNLABELLED} and the Hugging Face hub")
    study = Study(features, [split], remake.seeds, remake.runner, note)
    chosen = {name: row[0] for name, row in (LADDER | VARIANTS).items()}
    rows = {n: Configuration(study.settings, g) for n, g in chosen.items() if isinstance(g, tuple)}
    rows[BEST_PATH] = Configuration(replace(study.settings, threshold=0), ALL)
    outcomes = study.run(rows)
    for name in [name for name in chosen if name not in rows]:
        study = replace(study, features=remake.features(chosen[name], split.train))
        outcomes |= study.run({name: Configuration(study.settings)})
    return outcomes
