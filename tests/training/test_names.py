"""Training from plain text and a list of names."""

import json
import random

import pytest

import crfner
from crfner import CrfnerError, CrfnerWarning, Sentence, Span
from crfner.model.tasks import EntityTask
from crfner.training.gold import gold_and_sets
from crfner.training.names.name_list import NameList
from crfner.training.names.supervision import listed_corpus
from crfner.training.pipeline import choose_features, encode_corpora

DRUG_FRAMES = ["she was given {} twice a day .", "a dose of {} was stopped .", "he took {} daily ."]
TOWN_FRAMES = ["we drove to {} last night .", "the mayor of {} spoke .", "it rained in {} again ."]
PLAIN_FRAMES = ["this can {} to trouble .", "they {} the way home .", "we {} it every week ."]


def invented(count, ending, seed):
    rng = random.Random(seed)
    syllables = [a + b for a in "bdfgklmnprstvz" for b in "aeiou"]
    return list(dict.fromkeys("".join(rng.sample(syllables, 3)) + ending for _ in range(count)))


DRUGS, VERBS = invented(150, "mycin", 0), invented(40, "ate", 1)
TOWNS = [name.title() for name in invented(150, "", 2)]
# Half of the names in the text are listed. The last 30 of each are in neither.
NAMES = {"DRUG": DRUGS[:60], "TOWN": TOWNS[:60]}


def text_of(drugs, towns, seed=0, size=250):
    rng = random.Random(seed)
    kinds = (DRUG_FRAMES, drugs), (TOWN_FRAMES, towns), (PLAIN_FRAMES, VERBS)
    return [rng.choice(own).format(rng.choice(words)) for _ in range(size) for own, words in kinds]


TEXT = text_of(DRUGS[:120], TOWNS[:120])


def labels(texts, names):
    """Of each text, its labels and then its unknown stretches."""
    return [
        [(" ".join(s.mention(span)), span.type) for span in (*s.spans, *s.unknown)]
        for s in listed_corpus(texts, names)
    ]


def found(model, text):
    return [(entity.text, entity.type) for entity in model.extract(text)]


def recall(model):
    wanted = [(DRUG_FRAMES[0], name, "DRUG") for name in DRUGS[120:]]
    wanted += [(TOWN_FRAMES[0], name, "TOWN") for name in TOWNS[120:]]
    right = [found(model, frame.format(name)) == [(name, kind)] for frame, name, kind in wanted]
    return sum(right) / len(right)


@pytest.fixture(scope="module")
def model():
    return crfner.train(TEXT, names=NAMES, settings={"epochs": 8})


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "text.txt").write_text("\n".join(TEXT[:150]))
    rows = [f"{name}\t{kind}\n" for kind, own in NAMES.items() for name in own]
    (tmp_path / "names.tsv").write_text("".join(rows))
    return tmp_path


def test_it_is_sure_of_unlisted_names_where_training_on_the_matches_is_not(model):
    matches = list(listed_corpus(TEXT, NAMES))
    naive = crfner.train(matches, settings={"epochs": 8})
    assert recall(model.with_threshold(0.7)) > 0.9 > 0.5 > recall(naive.with_threshold(0.7))
    assert not any(found(model, frame.format(verb)) for frame in PLAIN_FRAMES for verb in VERBS)


def test_new_names_are_those_that_the_list_lacks(model):
    record = model.provenance["names"]
    unlisted = {(n, "DRUG") for n in DRUGS[60:120]} | {(n, "TOWN") for n in TOWNS[60:120]}
    assert len(record["new"]) == 50
    assert {(each["name"], each["type"]) for each in record["new"]} <= unlisted
    counts = [each["count"] for each in record["new"]]
    assert counts == sorted(counts, reverse=True)
    assert counts[0] == " ".join(TEXT).split().count(record["new"][0]["name"])
    assert record["matches"] == sum(w in DRUGS[:60] + TOWNS[:60] for w in " ".join(TEXT).split())


def test_a_listed_word_is_no_name_where_it_is_a_verb():
    texts = TEXT + [frame.format("lead") for frame in DRUG_FRAMES + PLAIN_FRAMES] * 2
    model = crfner.train(texts, names={**NAMES, "DRUG": [*DRUGS[:60], "lead"]})
    assert found(model, "he took lead daily .") == [("lead", "DRUG")]
    assert found(model, "this can lead to trouble .") == []


def test_a_match_beside_a_likely_name_may_be_part_of_it():
    texts = ["we read the York Times", "Times change in York", "York is old", "the times change"]
    corpus = listed_corpus(texts, {"York": "CITY"})
    data, unknown = corpus.doubted(encode_corpora(corpus, choose_features(None, corpus)), seed=0)
    entity, anything = [False, *[True] * 4], [True] * 5
    assert [data.sets[~code].tolist() for code in data.gold[3:5]] == [entity, anything]
    assert unknown == 1
    known = [data.task.names[label] for label in data.gold[5:12]]
    assert known == ["O", "O", "O", "S-CITY", "S-CITY", "O", "O"]


def test_case_where_names_have_capitals():
    texts = [
        "We left Oslo for Reading.",
        "I like reading, and reading likes us.",
        "Reading is fun.",
    ]
    texts += ["Then we flew to the US from oslo.", "Oslo is cold.", "WE LOVE OSLO"]
    assert labels(texts, {"PLACE": ["Oslo", "Reading", "US"]}) == [
        [("Oslo", "PLACE"), ("Reading", "PLACE")],
        [("reading", "?"), ("reading", "?")],
        [("Reading", "?")],
        [("US", "PLACE"), ("oslo", "?")],
        [("Oslo", "PLACE")],
        [("OSLO", "PLACE")],
    ]
    texts = ["We met Ann and Bo.", "You may go."]
    assert labels(texts, {"PERSON": ["Ann", "Bo", "May"]})[1] == []


def test_case_where_names_have_none():
    texts = ["It caused heart block and mania.", "Mania aids no one.", "He has AIDS."]
    assert labels(texts, {"ILL": ["Heart Block", "Mania", "AIDS"]}) == [
        [("heart block", "ILL"), ("mania", "ILL")],
        [("Mania", "ILL")],
        [("AIDS", "ILL")],
    ]


def test_overlaps_and_abbreviations():
    names = {"PLACE": ["York", "New York", "York Minster", "Elm Drive", "North"]}
    texts = ["In New York now", "In New York Minster now", "On Elm Dr now", "Vitamin N now"]
    expected = [[("New York", "PLACE")], [("New York Minster", "?")], [("Elm Dr", "PLACE")], []]
    assert labels(texts, names) == expected


def test_names_of_one_type_that_touch():
    names = {"ILL": ["hemorrhagic", "cystitis"], "DRUG": ["heparin"], "PLACE": ["Paris", "Texas"]}
    texts = ["a heparin hemorrhagic cystitis", "in Paris Texas now"]
    expected = [
        [("heparin", "DRUG"), ("hemorrhagic cystitis", "ILL")],
        [("Paris Texas", "BIES-PLACE")],
    ]
    assert labels(texts, names) == expected


@pytest.mark.parametrize("split", [str, str.split])
def test_a_name_of_two_types_may_be_either_and_nothing_else(split):
    names = {"A": ["Jordan", "Oslo"], "B": ["Jordan"], "C": ["Acme"]}
    corpus = listed_corpus([split("to Jordan from Oslo with Acme")], names)
    data = encode_corpora(corpus, choose_features(None, corpus))
    gold, sets = gold_and_sets(data.task, data.train.sentences)
    allowed = {name for name, ok in zip(data.task.names, sets[~gold[1]], strict=True) if ok}
    assert allowed == set(EntityTask(("A", "B")).names) - {"O"}


def test_hyphens_are_split_only_where_names_end_at_them():
    assert labels(["a heparin-induced fall"], {"heparin": "DRUG"}) == [[("heparin", "DRUG")]]
    corpus = listed_corpus(["a well-known heparin"], {"heparin": "DRUG"})
    assert corpus.tokenizer.split("well-known") == ["well-known"]


@pytest.mark.parametrize(
    ("text", "name"), [("我们明天去北京看朋友。", "北京"), ("เราจะไปเชียงใหม่พรุ่งนี้", "เชียงใหม่")]
)
def test_scripts_without_spaces(text, name):
    assert found(crfner.train([text] * 5, names={name: "CITY"}), text) == [(name, "CITY")]


def test_one_character_may_be_part_of_any_word():
    assert labels(["北京很美丽"], {"PLACE": ["北京", "美"]}) == [[("北 京", "PLACE"), ("美", "?")]]


def test_lists(tmp_path):
    (tmp_path / "drugs.txt").write_text("aspirin\naspirin\n")
    (tmp_path / "more.csv").write_text("name,type\nOslo,CITY\nFoo,\n")
    names = NameList.of([tmp_path / "drugs.txt", tmp_path / "more.csv"])
    assert (names.phrases, names.types) == (["aspirin", "Oslo", "Foo"], ["drugs", "CITY", "?"])
    assert names.source == "drugs.txt, more.csv"
    assert NameList.of({"Oslo": "CITY"}) == NameList.of({"CITY": {"Oslo"}})


@pytest.mark.parametrize(
    ("texts", "names", "more", "message"),
    [
        (["no such word"], {"Oslo": "CITY"}, {}, "none of its names was found"),
        ([" "], {"Oslo": "CITY"}, {}, "none was given"),
        ([Sentence(["Oslo"], (Span(0, 1, "CITY"),))], {"Oslo": "CITY"}, {}, "as a lexicon"),
        (["in Oslo"], {}, {}, "no name with a type"),
        (["in Oslo"], {"Oslo": 3}, {}, "must be strings"),
        (["in Oslo"], 3, {}, "names are a file"),
        ([3], {"Oslo": "CITY"}, {}, "tokens"),
        (["in Oslo"], {"Oslo": "CITY"}, {"backend": "crfsuite"}, "CRFsuite cannot"),
    ],
)
def test_refusals(texts, names, more, message):
    with pytest.raises(CrfnerError, match=message):
        crfner.train(texts, names=names, **more)


def test_a_type_that_the_text_lacks_is_reported():
    with pytest.warns(CrfnerWarning, match="type RIVER"):
        listed_corpus(["in Oslo"], {"Oslo": "CITY", "Nile": "RIVER"})


def test_the_command_shows_new_names_and_inspect_shows_the_list(cli, files):
    output = cli("train", "text.txt", "--names", "names.tsv", "-o", "m", "--map", "DRUG=MED").stdout
    model = crfner.load("m")
    assert model.types == ("MED", "TOWN")
    assert model.provenance["names"]["new"][0]["name"] in output
    assert "120 names in names.tsv" in cli("inspect", "m").stdout


def test_every_form_of_text_gives_the_same_labels(files):
    texts = TEXT[:30]
    (files / "a.txt").write_text("\n".join(texts))
    (files / "a.csv").write_text("id,text\n" + "".join(f"{i},{t}\n" for i, t in enumerate(texts)))
    (files / "a.jsonl").write_text("".join(json.dumps({"text": t}) + "\n" for t in texts))
    (files / "folder").mkdir()
    for number, text in enumerate(texts):
        (files / "folder" / f"{number:02}.txt").write_text(text)
    expected = labels(texts, NAMES)
    for path in ("a.txt", "a.csv", "a.jsonl", "folder"):
        assert labels(path, "names.tsv") == expected


@pytest.mark.parametrize("form", ["conll", "jsonl", "brat"])
def test_labelled_files_keep_their_labels_and_types(cli, files, form):
    days = [f"we\tO\nmeet\tO\non\tO\n{day}\tB-DAY\n.\tO\n\n" for day in ("monday", "friday")] * 10
    (files / "days.conll").write_text("".join(days))
    cli("convert", "days.conll", "--to", form, "-o", "labelled")
    cli("train", "labelled", "text.txt", "--names", "names.tsv", "--dev", "days.conll", "-o", "m")
    model = crfner.load("m")
    assert model.entities["DAY"] == 20
    assert found(model, "we meet on friday .") == [("friday", "DAY")]
    assert (DRUGS[0], "DRUG") in found(model, f"he took {DRUGS[0]} daily .")


def test_continuing_adds_the_lists_types_and_keeps_the_record(tagger, sample, model):
    continued = crfner.train(TEXT, names=NAMES, init=tagger)
    assert recall(continued) > 0.8
    sentences = sample["dev"]
    before, after = tagger.find_spans(sentences), continued.find_spans(sentences)
    kept = sum(len(set(old) & set(new)) for old, new in zip(before, after, strict=True))
    assert kept > 0.8 * sum(map(len, before))
    again = crfner.train(sample["train"][:40], init=model, settings={"epochs": 1})
    assert again.provenance["names"] == model.provenance["names"]
    twice = crfner.train(TEXT[:60], names=NAMES, init=model, settings={"epochs": 1})
    assert twice.provenance["names"]["matches"] < model.provenance["names"]["matches"]


@pytest.mark.parametrize("given", [str, str.split])
def test_marks_change_neither_the_matches_nor_the_new_names(given):
    marked = [text.replace("a", "a\u00ad") for text in TEXT[::2]]
    texts = [each for pair in zip(marked, TEXT[1::2], strict=True) for each in pair]
    models = [crfner.train(list(map(given, own)), names=NAMES) for own in (texts, TEXT)]
    assert models[0].provenance["names"] == models[1].provenance["names"]
