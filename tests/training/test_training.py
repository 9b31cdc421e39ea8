import numpy as np
import pytest

import crfner
from crfner.crf.lattice import lattice_gradient, make_chain
from crfner.features.feature_set import FeatureSet
from crfner.scoring.counts import count
from crfner.training.feature_choice import choose_features, features_to_continue
from crfner.training.loop import fit
from crfner.training.pipeline import encode_corpora

QUICK = {"epochs": 4}
LBFGS = {"algorithm": "lbfgs", "patience": 0}


def f1(model, corpus):
    return count(corpus, model.find_spans(corpus)).micro.f1


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"settings": LBFGS},
        {"settings": {**LBFGS, "l1": 0.05}},
        {"backend": "crfsuite", "settings": {"epochs": 8}},
        {"curriculum": "commonness"},
    ],
)
def test_every_trainer_generalises(sample, options):
    assert f1(crfner.train(sample["train"], **options), sample["test"]) > 0.8


@pytest.mark.parametrize("settings", [QUICK, {**LBFGS, "epochs": 1}])
def test_a_seed_fixes_the_file_whatever_the_jobs(sample, tmp_path, settings):
    def file(seed, jobs):
        corpus = list(sample["train"]) * 6  # enough for several chunks
        crfner.train(corpus, settings=settings, seed=seed, n_jobs=jobs).save(tmp_path / "m")
        return (tmp_path / "m").read_bytes()

    assert file(1, 1) == file(1, 3) != file(2, 1)


def test_the_stage_best_on_dev_is_kept_and_patience_stops_the_rest(sample):
    model = crfner.train(sample["train"], sample["dev"], settings={"epochs": 200, "patience": 2})
    scores, kept = [s["dev_f1"] for s in model.provenance["stages"]], model.provenance["kept_stage"]
    assert scores[kept - 1] == max(scores)
    assert len(scores) == scores.index(max(scores)) + 1 + 2 < 200


@pytest.mark.parametrize("algorithm", ["adagrad", "lbfgs"])
def test_continuing_adds_attributes_and_labels_and_keeps_what_was_learnt(sample, tagger, algorithm):
    boats = [
        crfner.Sentence(["vessel", name, "sailed"], (crfner.Span(1, 2, "BOAT"),))
        for name in ("Kestrel", "Heron", "Petrel", "Gannet") * 5
    ]
    before = tagger.predict(sample["test"])
    continued = crfner.train(boats, init=tagger, settings={"algorithm": algorithm})
    assert continued.types == (*tagger.types, "BOAT")
    assert continued.predict([["vessel", "Tern", "sailed"]]) == [["O", "B-BOAT", "O"]]
    kept = [[s for s in own if s.type != "BOAT"] for own in continued.find_spans(sample["test"])]
    assert continued.labelling.evaluate(sample["test"], kept)["micro"]["f1"] > 0.75
    assert continued.seen.copies([boats[0], sample["train"][0]]).all()
    assert tagger.predict(sample["test"]) == before


def test_a_continued_model_starts_exactly_where_the_old_one_was(sample, tagger, tmp_path):
    (tmp_path / "places.txt").write_text("Houston\nBrays Bayou\n")
    features = features_to_continue(tagger).with_source("lexicon", tmp_path / "places.txt")
    # Text without case would be read with the usual forms of the new corpus's words too.
    corpus = [s for s in sample["test"] if tagger.attributes(s)[0].get(f"word[0]={s.tokens[0]}")]
    data = encode_corpora(corpus, features, init=tagger)
    assert data.space.attributes > tagger.space.attributes
    wanted = tagger.scored([s.tokens for s in corpus])[0]
    np.testing.assert_allclose(data.train.design.scores(data.start.states), wanted, atol=1e-4)


@pytest.mark.parametrize("option", ["--lexicon", "--embedding"])
def test_a_continued_model_learns_from_each_new_resource(cli, tagger_file, tmp_path, option):
    """Only the resource tells which made-up words are names. The second must not hide the first."""
    model, random, cases = tagger_file, np.random.default_rng(0), []
    for kind in ("BOAT", "HORSE"):
        words = ["".join(random.choice(list("bdgklmnprst"), 7)) for _ in range(80)]
        tags = dict(zip(words, [f"B-{kind}", "O"] * 40, strict=True))
        clusters = [f"{int(tag == 'O')}\t{word}\t5" for word, tag in tags.items()]
        resource, corpus = tmp_path / f"{kind}.txt", tmp_path / f"{kind}.conll"
        resource.write_text("\n".join(words[::2] if option == "--lexicon" else clusters))
        cases.append(list(tags.items()))
        rows = [f"saw O\n{word} {tag}\n\n" for own in cases for word, tag in own[:60]]
        corpus.write_text("".join(rows))
        cli("train", corpus, "--init", model, option, resource, "-o", tmp_path / kind)
        model = tmp_path / kind
    unseen = [case for own in cases for case in own[60:]]
    found = crfner.load(model).predict([["saw", word] for word, _ in unseen])
    assert [tags[1] for tags in found] == [tag for _, tag in unseen]


def test_stages_are_warm_and_a_converged_curriculum_gives_the_plain_optimum(sample):
    features = choose_features(None, sample["train"]).with_settings({**LBFGS, "epochs": 60})
    data = encode_corpora(sample["train"], features)
    settings = data.settings
    curriculum = crfner.Curriculum("max", full_at=3)
    plain, staged = fit(data, settings), fit(data, settings, curriculum=curriculum)
    assert [stage["sentences"] for stage in staged.stages[:5]] == [120, 169, 207, 240, 240]
    assert staged.stages[-1]["loss"] == pytest.approx(plain.stages[-1]["loss"], rel=1e-4)
    np.testing.assert_allclose(staged.weights.states.rows(), plain.weights.states.rows(), atol=0.02)

    # The fourth stage is the first on the whole set. Its first loss is that of the third's weights.
    third = fit(data, settings.updated({"epochs": 3}), curriculum=curriculum).weights
    (design, gold, _), chain = data.twins, make_chain(third.transitions, data.task.legal)
    loss = lattice_gradient(design.scores(third.states), design.starts, gold, chain)[0]
    loss += settings.l2 * sum((part**2).sum() for part in third.arrays)
    assert staged.stages[3]["first_loss"] == pytest.approx(loss, rel=1e-4)
    assert staged.stages[3]["first_loss"] < plain.stages[0]["first_loss"] / 10


def test_fitting_some_groups_leaves_the_others_at_zero(sample):
    data = encode_corpora(sample["train"], choose_features(None, sample["train"]))
    states = fit(data, data.settings.updated(QUICK), groups=["shapes"]).weights.states.rows()
    assert {b.group for b in data.space.blocks() if states[b.rows].any()} == {"shapes"}


def test_a_group_of_ones_own_is_learnt_and_must_be_supplied_again(tmp_path):
    words = [f"w{number}" for number in range(400)]
    secret = crfner.Group("secret", token=lambda word: int(word[1:]) % 7 == 3)
    corpus = [crfner.Sentence([w], (crfner.Span(0, 1, "X"),) * secret.token(w)) for w in words]
    crfner.train(corpus[:300], groups=[secret]).save(tmp_path / "m")
    assert f1(crfner.load(tmp_path / "m", groups=[secret]), corpus[300:]) > 0.9
    assert f1(crfner.train(corpus[:300]), corpus[300:]) < 0.5
    with pytest.raises(crfner.CrfnerError, match="your own feature group 'secret'"):
        crfner.load(tmp_path / "m")


@pytest.mark.parametrize(
    ("group", "complaint"),
    [
        ({"token": lambda word: float("nan")}, "NaN or infinity for the token"),
        ({"token": lambda word: [1.0, 1e60]}, "NaN or infinity for the token"),
        ({"token": lambda word: [1.0] * len(word)}, "vectors of one length"),
        ({"token": lambda word: {"a": 1}}, "return a string"),
        ({"sentence": lambda tokens: ["a"]}, "gave 1 values for the"),
    ],
)
def test_a_faulty_group_is_named(sample, group, complaint):
    with pytest.raises(crfner.CrfnerError, match=f"'mine'.*{complaint}"):
        crfner.train(sample["dev"], groups=[crfner.Group("mine", **group)])


@pytest.mark.parametrize(
    ("corpus", "complaint"),
    [
        ([], "one or more sentences"),
        ("train.conll", "as crfner.read gives"),
        ([crfner.Sentence(["a"])], "has no entities"),
        ([crfner.Sentence(["a"], (crfner.Span(0, 2, "X"),))], "outside the sentence"),
        ([crfner.Sentence([1], (crfner.Span(0, 1, "X"),))], "tokens must be strings"),
        ([crfner.Sentence(["a"], (crfner.Span(0, 1, f"T{n}"),)) for n in range(300)], "limit"),
    ],
)
def test_a_corpus_that_cannot_be_trained_on_is_refused(corpus, complaint):
    with pytest.raises(crfner.CrfnerError, match=complaint):
        crfner.train(corpus)


def test_crfsuite_refuses_a_warm_start(sample, tagger):
    for options in ({"init": tagger}, {"curriculum": "max"}):
        with pytest.raises(crfner.CrfnerError, match="cannot start from given weights"):
            crfner.train(sample["dev"], backend="crfsuite", **options)


@pytest.mark.parametrize("name", ["tokenkind", "recurrence"])
def test_a_stored_group_outlives_a_new_built_in_view_of_its_name(name, sample, tmp_path):
    groups = (crfner.Group(name, token=str.lower),)
    sentence = next(each for each in sample["dev"] if each.spans)
    # The group is added as it was in a release that had no such view.
    own = FeatureSet("own", {}, {}, {}, groups).with_group("own", f"{name} @ -1..1")
    crfner.train(sample["dev"], features=own).save(tmp_path / "model")
    stored = crfner.load(tmp_path / "model", groups=groups)
    assert stored.find_spans([sentence]) == [sentence.spans]
    with pytest.raises(crfner.CrfnerError, match=f"built-in view called '{name}'"):
        crfner.train(sample["dev"], groups=[crfner.Group(name, token=str.lower)])
