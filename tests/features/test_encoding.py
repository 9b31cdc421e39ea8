"""Attributes against ones written out by hand, and the compiled scorer against the space."""

import numpy as np
import pytest

import crfner
from crfner.crf.rows import aligned_zeros
from crfner.crf.weights import StateWeights
from crfner.datasets import SAMPLE_FOLDER
from crfner.features.feature_set import FeatureSet, bundled_sets, read_feature_set
from crfner.features.handcrafted import built_in_view
from crfner.features.space import FeatureSpace
from crfner.model import predictor
from crfner.training.feature_choice import choose_features
from crfner.training.pipeline import encode_corpora
from crfner.training.settings import Settings


def named_attributes(templates, sentences):
    space = FeatureSpace(FeatureSet("", {}).with_group("g", *templates).groups, {})
    design = space.encode(sentences, learn=True)
    return [sorted(space.names(ids)) for ids in np.split(design.ids, design.offsets[1:-1])]


def test_templates_give_the_attributes_that_they_describe():
    templates = ["lower @ -1", "shape _ lower+suffix2 @ -1", "word @ any 1..2"]
    assert named_attributes(templates, [["On", "I-10", "now"], ["Next"]])[1:3] == [
        [
            "lower[-1]=on",
            "shape[-1]|lower[1]|suffix2[1]=Xx|now|ow",
            "word[1..2]=now",
            "word[1..2]=⟨edge⟩",
        ],
        [
            "lower[-1]=i-10",
            "shape[-1]|lower[1]|suffix2[1]=X-d|⟨edge⟩|⟨edge⟩",
            "word[1..2]=⟨edge⟩",
            "word[1..2]=⟨edge⟩",
        ],
    ]


# Stored models depend on these exact values.
@pytest.mark.parametrize(
    ("view", "word", "value"),
    [
        ("lower", "ＡＢＣ１", "abc1"),
        ("lower", "https://example.org/A", "http://"),
        ("shape", "McKinney", "XxXx"),
        ("shape", "Москва-2", "Xx-d"),
        ("shape", "Ｉ－１０", "X-d"),
        ("shape", "北京", "Cjk"),
        ("shape", "e\u0301te\u0301", "x"),
        ("longshape", "McKinney77", "XxXxxxxdd"),
        ("digits", "FM1960", "fm0000"),
        ("digits", "road", None),
        ("humps", "#PortAnselFD2", ["port", "ansel", "fd", "2"]),
        ("tweet", "@name", "handle"),
        ("case", "NASA", "upper"),
        ("length", "bayou", "5"),
        ("prefix3", "Bayou", "bay"),
        ("suffix4", "St", None),
        ("grams3", "Oak", ["<oa", "oak", "ak>"]),
    ],
)
def test_built_in_views(view, word, value):
    assert built_in_view(view).describe([word]) == [value]


EVERY_KIND = """
extends = "default"
[resources]
mentions = { lexicon = "training" }
vectors = { embedding = "vectors.txt" }
[groups.more]
templates = [
    "mentions.tag @ -1..1", "mentions.begin+shape mentions.end", "mentions.inside @ any 1 2",
    "vectors.vector @ -1 0", "vectors.vector @ any 1..3", "vectors.clusters", "vectors.signs",
    "vectors.cluster1 lower", "grams3 @ 0 1", "column1 @ -1", "column1 lower",
]
"""
OWN_GROUPS = [
    crfner.Group("vowels", token=lambda word: [c for c in word if c in "aeiou"], offsets=(0, 2)),
    crfner.Group("size", token=lambda word: len(word) / 9 if len(word) > 2 else None),
    crfner.Group("others", sentence=lambda tokens: [tokens[:2]] * len(tokens), offsets=(-1,)),
    crfner.Group("place", sentence=lambda tokens: [(i / 9, 1) for i in range(len(tokens))]),
]


def test_compiled_scores_equal_those_of_the_encoded_corpus(sample, weighted, tmp_path, monkeypatch):
    random = np.random.default_rng(0)
    words = sorted({token for sentence in sample["dev"] for token in sentence.tokens})
    lines = (f"{word} {' '.join(map(str, random.normal(size=5)))}\n" for word in words)
    (tmp_path / "vectors.txt").write_text("".join(lines), "utf-8")
    (tmp_path / "set.toml").write_text(EVERY_KIND)
    train, test = (
        [crfner.Sentence(s.tokens, s.spans, (tuple(t[-1] for t in s.tokens),)) for s in sample[key]]
        for key in ("train", "test")
    )
    test.insert(3, crfner.Sentence(()))
    prepared = encode_corpora(train, choose_features(tmp_path / "set.toml", train, OWN_GROUPS))
    weights = aligned_zeros(prepared.space.attributes, 24)
    used = random.random((len(weights), 1)) < 0.2
    weights[:, :21] = random.normal(size=(len(weights), 21)) * used
    weights = StateWeights.whole(weights, 21)
    wanted = prepared.encode(test).design.scores(weights)

    monkeypatch.setattr(predictor, "_CACHE_BYTES", 100_000)  # so that the cache is also emptied
    smaller, kept = prepared.space.compacted(weights)
    assert kept.layout.attributes < weights.layout.attributes
    scorer = weighted(smaller, kept)
    runs = [test[start : start + 4] for start in range(0, len(test), 4)]
    scores = [scorer.scored([s.tokens for s in run], [s.columns for s in run])[0] for run in runs]
    np.testing.assert_allclose(np.vstack(scores), wanted, atol=1e-4)


# Tables of pairs that pack with whole rows, and with rows in a few pieces or many.
@pytest.mark.parametrize(("words", "tokens"), [(300, 2_000), (300, 20_000), (2_000, 60_000)])
def test_pairs_are_found_however_full_their_table_is(weighted, words, tokens):
    random = np.random.default_rng(tokens)
    train, test = (
        [[f"w{number}" for number in own] for own in random.integers(size, size=(tokens // 20, 20))]
        for size in (words, words + 200)
    )
    space = FeatureSpace(FeatureSet("", {}).with_group("g", "word word @ -1 0").groups, {})
    space.encode(train, learn=True)
    rows = aligned_zeros(space.attributes, 8)
    rows[:, :5] = random.normal(size=(len(rows), 5))
    weights = StateWeights.whole(rows, 5)
    wanted = space.encode(train + test).scores(weights)
    np.testing.assert_allclose(weighted(space, weights).scored(train + test)[0], wanted, atol=1e-5)


@pytest.mark.parametrize("name", bundled_sets())
def test_bundled_sets_are_well_formed(name):
    features = read_feature_set(name, "words")
    Settings().updated(features.training)
    for view in {view for group in features.groups.values() for view in group.views}:
        assert built_in_view(view) or view.partition(".")[0] in features.resources


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("[groups.a]\ntemplates = [", "not valid TOML"),
        ('[groups.a]\ntemplates = ["lower @ x"]', "cannot read the template"),
        ('[groups.a]\ntemplates = ["lower @ -99..0"]', "within ±20"),
        ('[groups.a]\ntemplates = ["lowr"]', "unknown view 'lowr'"),
        ('[groups.a]\ntemplates = ["grams3 lower"]', "one string for each token"),
        ('[groups.a]\ntemplates = ["column1"]', "column1, which this input lacks"),
        ('[groups.a]\ntemplate = ["lower"]', "unknown key 'template'"),
        ('extends = "set.toml"', "extends itself"),
        ('extends = "default"\nwithout = ["nothing"]', "no group is called 'nothing'"),
        ('extends = "default"\n[training]\nl2 = -1', "l2 must be at least 0"),
        ('extends = "default"\n[training]\nrate = nan', "rate must be above 0"),
        ('extends = "default"\n[training]\nepoch = 3', "no training setting is called 'epoch'"),
        ("", "has no groups"),
    ],
)
def test_a_faulty_feature_set_is_explained(cli, tmp_path, text, complaint):
    (tmp_path / "set.toml").write_text(text)
    arguments = "-o", tmp_path / "model", "--features", tmp_path / "set.toml"
    assert complaint in cli("train", SAMPLE_FOLDER / "dev.conll", *arguments, fails=True).stderr
    assert not (tmp_path / "model").exists()


def test_groups_whose_prepared_files_are_absent_are_dropped_with_a_warning(sample, tmp_path):
    (tmp_path / "set.toml").write_text(
        'extends = "default"\nresources.far = { lexicon = "prepared:no/such.tsv" }\n'
        'groups.far.templates = ["far.tag"]'
    )
    with pytest.warns(crfner.CrfnerWarning, match=r"without the groups far.*no/such.tsv"):
        assert "far" not in choose_features(tmp_path / "set.toml", sample["dev"]).groups


def test_only_an_optional_hub_model_may_be_missing(sample, tmp_path):
    def train(optional):
        (tmp_path / "set.toml").write_text(
            f"extends = 'default'\ngroups.hub.templates = ['hub.vector']\n"
            f"resources.hub = {{ embedding = 'hf:{tmp_path}', optional = {optional} }}"
        )
        return crfner.train(sample["dev"], features=tmp_path / "set.toml", settings={"epochs": 1})

    with pytest.warns(crfner.CrfnerWarning, match="without the groups hub"):
        assert "hub" not in train("true").provenance["groups"]
    with pytest.raises(crfner.CrfnerError, match="neither tokenizer"):
        train("false")
