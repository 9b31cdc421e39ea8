"""One model for lower case, capitals and Title Case."""

import pickle
from dataclasses import replace

import numpy as np
import pytest

import crfner
from crfner.corpus.recasing import recased
from crfner.corpus.tokenizer import Tokenizer
from crfner.features.casing import Casing
from crfner.features.stream import Guess, Stream, WordTypes
from crfner.text.breaks import Breaks
from crfner.text.splitter import Splitter
from crfner.training.feature_choice import choose_features
from crfner.training.pipeline import encode_corpora

CASES = [str.lower, str.upper, str.title]
PROSE = [
    f"On day {day} the bank said that John Smith of Große Straße will open a shop in Paris".split()
    for day in range(40)
]


def f1(model, corpus):
    return model.scores(model.answer(corpus))["micro"]["f1"]


def visits(count, seed):
    """Made-up names, which both their capital and the word before them give away."""
    random, sentences = np.random.default_rng(seed), []
    filler = ["then", "people", "slowly", "walked", "home", "again", "through", "rain"]
    for _ in range(count):
        words = ["".join(random.choice(list("bdgklmnaeiou"), 6)) for _ in range(2)]
        tokens = list(map(str, random.choice(filler, 7)))
        at = int(random.integers(2, 6))
        tokens[at:at] = [f"toward{random.choice(list('abcdefgh'))}", words[0].title()]
        tokens.append(words[1])
        sentences.append(crfner.Sentence(tokens, (crfner.Span(at + 1, at + 2, "TOWN"),)))
    return sentences


def read(text):
    return Stream([text.split()], WordTypes(), 1, casing=Casing.fit(PROSE)[0]).sentences[0]


@pytest.mark.parametrize(
    "text",
    [
        "the bank will open in paris , große straße",
        "THE BANK WILL OPEN IN PARIS , GROSSE STRASSE",
        "THE BANK WILL OPEN IN PARIS , GROßE STRAßE",
        "The Bank Will Open In Paris , Große Straße",
        "The Bank Will Open in Paris , Große Straße",
    ],
)
def test_every_case_is_read_in_the_corpus_s_usual_forms(text):
    assert " ".join(read(text)) == "the bank will open in Paris , Große Straße"
    assert all(isinstance(word, Guess) for word in read(text))


@pytest.mark.parametrize(
    "text",
    [
        "Paris",
        "IBM",
        "John Smith",
        "BRUSSELS 1996-08-22",
        "1. Anna Berg ( Sweden ) 2. Li Na ( China ) 3. Tom Shop ( U.S. )",
        "Royal Bank of Canada",
        "Yesterday another Open Bank Shop started",
        "1996 - 2001",
        "",
    ],
)
def test_ordinary_sentences_keep_their_case(text):
    assert read(text) == text.split()
    assert not any(isinstance(word, Guess) for word in read(text))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"settings": {"algorithm": "lbfgs"}},
        {"backend": "crfsuite", "settings": {"epochs": 8}},
        {"curriculum": "commonness"},
    ],
)
def test_every_trainer_learns_text_without_case(options):
    train, test = visits(400, seed=0), visits(50, seed=1)
    model = crfner.train(train, **options)
    assert min(f1(model, recased(test, case)) for case in (str, *CASES)) > 0.9
    trusting = crfner.train(train, settings={"caseless": 0})
    assert f1(trusting, test) > 0.9
    assert f1(trusting, recased(test, str.lower)) < 0.5


def test_raw_text_keeps_its_own_spelling_and_a_stored_model_its_answers(tagger, tmp_path):
    text = "Water is over the bridge at Brays Bayou and still rising"
    wanted = [entity[1:4] for entity in tagger.extract(text)]
    assert wanted
    tagger.save(tmp_path / "model")
    for model in (crfner.load(tmp_path / "model"), pickle.loads(pickle.dumps(tagger))):
        for case in CASES:
            found = model.extract(case(text))
            assert found == tagger.extract(case(text))
            assert [entity[1:4] for entity in found] == wanted
            assert [entity.text for entity in found] == [case(text)[a:b] for _, a, b in wanted]


def test_tagging_scores_guesses_as_training_does(sample, tmp_path):
    (tmp_path / "set.toml").write_text(
        'extends = "default"\n[groups.more]\ntemplates = ["case @ -1 0", "case+shape"]'
    )
    model = crfner.train(sample["train"], features=tmp_path / "set.toml", settings={"epochs": 4})
    tokens = [s.tokens for case in (str, *CASES) for s in recased(sample["test"], case)]
    tokens.append(["ÉCOLE", "À", "HOUSTON", "X" * 200])
    wanted = model.space.encode(tokens).scores(model.weights)
    np.testing.assert_allclose(model.scored(tokens)[0], wanted, atol=1e-4)


def test_twins_are_not_counted_and_cost_no_more_in_an_epoch(sample, tagger):
    trusting = crfner.train(sample["train"], settings={"caseless": 0, "epochs": 1})
    assert tagger.provenance["data"] == trusting.provenance["data"]
    for key in ("sentences", "work"):
        assert tagger.provenance["stages"][0][key] == trusting.provenance["stages"][0][key]
    data = encode_corpora(sample["train"], choose_features(None, sample["train"]))
    count, held = len(sample["train"]), np.arange(100)
    plan = np.array(data.twins.mixed_into([held] * 8, 0.25, fixed=False))
    assert (plan % count == held).all()
    assert ((plan >= count).sum(axis=0) == 2).all()


def test_a_twin_sees_neither_its_own_labels_nor_its_own_case(sample, tmp_path):
    (tmp_path / "set.toml").write_text(
        'extends = "default"\nresources.known.lexicon = "training"\n'
        'groups.known.templates = ["known.tag"]'
    )
    alone = crfner.Sentence(["we", "reached", "Zwolle", "today"], (crfner.Span(2, 3, "AREA"),))
    corpus = [alone, *sample["train"]]
    data = encode_corpora(corpus, choose_features(tmp_path / "set.toml", corpus))
    design = data.twins.design
    token = design.starts[len(corpus)] + 2
    names = data.space.names(design.ids[design.offsets[token] : design.offsets[token + 1]])
    assert {"lower[0]=zwolle", "known.tag[0]=none", "word[0]=(new)"} <= set(names)
    assert "Zwolle" in data.space.casing.words


def test_a_continued_model_keeps_its_way_with_case(sample, tagger):
    more, quick = sample["dev"], {"epochs": 2}
    continued = crfner.train(more, init=tagger, settings=quick)
    assert set(continued.space.casing.words) > set(tagger.space.casing.words)
    tree = tagger.to_tree()
    del tree["casing"]
    earlier = crfner.Tagger.from_tree(tree, ())
    assert crfner.train(more, init=earlier, settings=quick).space.casing is None
    assert crfner.train(more, init=earlier, settings={**quick, "caseless": 0.25}).space.casing


def test_corpora_without_case_are_read_as_they_are():
    assert Casing.fit([[word.lower() for word in tokens] for tokens in PROSE]) is None
    assert Casing.fit([["東京", "で", "新しい", "iPad", "を", "買っ", "た", "。"]]) is None


@pytest.mark.parametrize("case", [str, *CASES])
def test_tokens_and_sentences_are_the_same_in_every_case(case):
    sentences = ["Dr. J. Lee of AT&T left St. Louis for good .", "It rained on Smith vs. Jones ."]
    text = case(" ".join(sentences).replace(" .", "."))
    batch = Splitter(Tokenizer.new(), Breaks(stops=True, any_case=True)).batch([text])
    assert [" ".join(tokens) for tokens in batch.sentences] == list(map(case, sentences))
    bare = Splitter(Tokenizer.new(abbreviations=(), initials=False), Breaks(True, True, True))
    assert len(bare.batch([case("Mr. J. Lee left St. Louis for good. Then he wept.")]).owners) == 2


def test_ordinary_text_and_stored_tokenizers_split_as_before():
    tokenizer = Tokenizer.new(abbreviations=("No", "St"))
    assert tokenizer.split("She said no. Take plan b. Go")[2:8] == [
        "no",
        ".",
        "Take",
        "plan",
        "b",
        ".",
    ]
    assert replace(tokenizer, any_case=False).split("main st. and ST.").count(".") == 2
    assert not Breaks(stops=True).find(["it", "rained", ".", "we", "left"], "", ())


def test_recasing_raw_text_keeps_its_offsets():
    text = "Große Straße, İzmir"
    given = crfner.Sentence(["İzmir"], text=text, offsets=((14, 19),))
    assert recased([given], str.upper)[0].text == "GROßE STRAßE, İZMIR"
    assert recased([given], str.lower)[0].text == "große straße, İzmir"
