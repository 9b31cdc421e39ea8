"""--task tags: one label for every token, from the readers to the report."""

import csv
import io
import json
import pickle
import random
import warnings
from itertools import product
from pathlib import Path

import numpy as np
import pytest

import crfner
from crfner.formats.writing import render

# Among them are tags that would mean something else as BIO, and "B-x" beside "b-x".
WORDS = {
    "DT": ["the", "a"],
    "JJ": ["big", "red", "old"],
    "NN": ["dog", "cat", "road", "flood"],
    "VBD": ["walked", "jumped", "crossed"],
    "IN": ["in", "near"],
    "O": ["it"],
    "B-x": ["up"],
    "b-x": ["down"],
    "-LRB-": ["("],
    "#": ["#"],
    ",": [","],
    ".": ["."],
}
PATTERNS = [
    "DT JJ JJ NN VBD IN DT NN .",
    "JJ JJ NN",
    "# NN , O VBD B-x .",
    "-LRB- DT NN VBD b-x IN O .",
]
DOG = ["big", "red", "dog"]


def invent(count, seed):
    choose = random.Random(seed).choice
    rows = [PATTERNS[index % len(PATTERNS)].split() for index in range(count)]
    return [crfner.Sentence([choose(WORDS[t]) for t in tags]).with_tags(tags) for tags in rows]


def tags_of(sentences):
    return [[span.type for span in sentence.spans] for sentence in sentences]


def write(path, sentences, format="conll"):
    Path(path).write_text("".join(render(sentences, format, "plain")), "utf-8")
    return path


TRAIN, TEST = invent(80, 0), invent(12, 1)


@pytest.fixture(scope="module")
def trained(cli, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tags")
    cli("train", write(folder / "train.txt", TRAIN), "--task", "tags", "-o", folder / "model")
    return folder / "model"


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("train.txt", TRAIN)
    write("test.txt", TEST)


def test_any_string_is_a_label_and_equal_neighbours_stay_apart(trained):
    model = crfner.load(trained)
    assert set(model.types) == set(WORDS)
    assert model.predict([DOG, []]) == [["JJ", "JJ", "NN"], []]
    assert model.predict(TEST) == pickle.loads(pickle.dumps(model)).predict(TEST) == tags_of(TEST)
    found = [(e.text, e.type, e.start, e.end) for e in model.extract("big  red dog")]
    assert found == [("big", "JJ", 0, 3), ("red", "JJ", 5, 8), ("dog", "NN", 9, 12)]


def test_probabilities_are_those_of_enumeration(trained):
    model, tokens = crfner.load(trained), ["new", "words"]
    design = model.space.encode([tokens])
    scores, labels = design.scores(model.weights).astype(float), range(len(model.types))
    weight = {
        (model.types[a], model.types[b]): np.exp(
            scores[0, a] + model.transitions[a, b] + scores[1, b]
        )
        for a, b in product(labels, labels)
    }
    total, best = sum(weight.values()), sorted(weight, key=weight.get, reverse=True)[:3]
    assert [(tuple(tags), p) for tags, p in model.predict_nbest(tokens, 3)] == [
        (tags, pytest.approx(weight[tags] / total, abs=1e-4)) for tags in best
    ]
    first = model.extract("new words")[0]
    marginal = sum(w for tags, w in weight.items() if tags[0] == first.type) / total
    assert first.confidence == pytest.approx(marginal, abs=1e-4)


def test_a_fixed_tag_that_starts_with_i_continues_nothing(trained):
    assert crfner.load(trained).predict([DOG], fixed=[{0: "IN"}])[0][0] == "IN"


@pytest.mark.parametrize("options", [{"settings": {"algorithm": "lbfgs"}}, {"backend": "crfsuite"}])
def test_every_trainer_learns_sentences_made_in_python(options):
    assert crfner.train(TRAIN, TEST, **options).predict(TEST) == tags_of(TEST)


def test_a_continued_model_learns_a_new_tag(trained):
    more = [crfner.Sentence(["it", "walked", "slowly"]).with_tags(["O", "VBD", "RB"])] * 20
    model = crfner.train(more + TRAIN[:8], init=trained)
    assert model.predict([more[0], DOG]) == [["O", "VBD", "RB"], ["JJ", "JJ", "NN"]]


def test_entities_of_one_token_each_stay_entities():
    names = [crfner.Sentence([name], (crfner.Span(0, 1, "LOC"),)) for name in ("Katy", "Alvin")]
    assert crfner.train(names).predict([["Katy"]]) == [["B-LOC"]]


@pytest.mark.parametrize(
    "format", ["conll", "conllu", "jsonl", "csv", "tsv", "slash"], ids=lambda format: format
)
def test_every_format_is_read_and_recognised_for_tagging(format, cli, trained):
    corpus = crfner.read(write("file", TEST, format), scheme="plain")
    assert (corpus.format, tags_of(corpus)) == (format, tags_of(TEST))
    Path("out").write_text(cli("tag", trained, "file", "--to", "conll").stdout)
    scores = json.loads(cli("score", "out", "--task", "tags", "--json").stdout)
    assert (scores["accuracy"], scores["micro"]["gold"]) == (1, sum(len(s.tokens) for s in TEST))


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("Merkel NE\nkam VVFIN\n", "Merkel/NE kam/VVFIN"),
        ("Big\tNE\nData\tNE\nhilft\tVVFIN\n", "Big/NE Data/NE hilft/VVFIN"),
        ("word pos\nbig JJ\ndog NN\n", "big/JJ dog/NN"),
        ("1,000 CD\ndogs NNS\n# #\n", "1,000/CD dogs/NNS #/#"),
        ("big,JJ\ndog,NN\n", "big/JJ dog/NN"),
        ('dog\tNN\n","\t","\n""""\tQ\n', 'dog/NN ,/, "/Q'),
        ("big 3\ndog 0\n", "big/3 dog/0"),
        ("Sentence #,Word,POS,Tag\nSentence: 1,in,IN,O\n,Katy,NNP,B-geo\n", "in/IN Katy/NNP"),
        ('{"tokens": ["Katy"], "pos_tags": ["NNP"], "ner_tags": ["B-LOC"]}', "Katy/NNP"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*a title or header")
def test_tags_are_told_from_headers_and_other_columns(content, expected):
    Path("file").write_text(content)
    assert "".join(render(crfner.read("file", scheme="plain"), "slash", "plain")) == expected + "\n"


def test_a_treebank_gives_upos_or_the_column_that_is_named():
    rows = ["1-2\tdon't" + "\t_" * 8, "1\tdo\tdo\tAUX\tVBP", "2\tn't\tnot\tPART\tRB"]
    Path("file").write_text("\n".join([rows[0], *(row + "\t_" * 5 for row in rows[1:])]))
    for column, tags in ((None, "AUX PART"), ("upos", "AUX PART"), ("XPOS", "VBP RB")):
        assert tags_of(crfner.read("file", scheme="plain", label_column=column)) == [tags.split()]


def test_a_docbin_gives_its_parts_of_speech():
    spacy = pytest.importorskip("spacy")
    doc = spacy.tokens.Doc(spacy.vocab.Vocab(), DOG, pos=["ADJ", "ADJ", "NOUN"], tags=list("JJN"))
    spacy.tokens.DocBin(docs=[doc]).to_disk("file.spacy")
    assert tags_of(crfner.read("file.spacy", scheme="plain")) == [["ADJ", "ADJ", "NOUN"]]
    assert tags_of(crfner.read("file.spacy", scheme="plain", label_column="xpos")) == [list("JJN")]


def test_of_several_columns_the_last_is_read_and_that_is_said(cli, trained):
    Path("file").write_text("big JJ B-NP\ndog NN I-NP\n")
    with pytest.warns(crfner.CrfnerWarning, match="last of its 3 columns.*label_column"):
        assert tags_of(crfner.read("file", scheme="plain")) == [["B-NP", "I-NP"]]
    assert cli("tag", trained, "file", "--to", "conll").stdout == "big\tJJ\tJJ\ndog\tNN\tNN\n\n"


def test_accuracy_on_known_and_unknown_words(cli, trained):
    Path("gold").write_text("big JJ\nred JJ\ncow NN\n\nthe DT\nDog NN\nwalked VBD\n")
    Path("guess").write_text("big JJ\nred NN\ncow NN\n\nthe DT\nDog JJ\nwalked VBD\n")
    arguments = "score", "gold", "guess", "--task", "tags", "--train", "train.txt"
    scores = json.loads(cli(*arguments, "--json").stdout)
    assert scores["accuracy"] == pytest.approx(4 / 6)
    assert scores["known_words"] == {"accuracy": 0.75, "tokens": 4, "correct": 3}
    assert scores["unknown_words"] == {"accuracy": 0.5, "tokens": 2, "correct": 1}
    assert (scores["types"]["JJ"]["precision"], scores["types"]["NN"]["recall"]) == (0.5, 0.5)
    assert "Accuracy 66.67" in cli(*arguments).stdout
    own = json.loads(cli("evaluate", trained, "gold", "--json").stdout)
    assert (own["known_words"]["correct"], own["unknown_words"]["tokens"]) == (4, 2)


def test_raw_text_in_every_form(cli, trained):
    def tagged(form):
        return cli("tag", trained, "--to", form, stdin="big red dog\nit walked up .\n").stdout

    first, second = map(json.loads, tagged("jsonl").splitlines())
    assert (first["tokens"], first["tags"]) == (DOG, ["JJ", "JJ", "NN"])
    assert second["tags"] == ["O", "VBD", "B-x", "."]
    assert tagged("conll").startswith("big\tJJ\nred\tJJ\ndog\tNN\n\nit\tO\n")
    rows = list(csv.DictReader(io.StringIO(tagged("csv"))))
    assert [(row["token"], row["tag"], row["start"]) for row in rows[1:4]] == [
        ("red", "JJ", "4"),
        ("dog", "NN", "8"),
        ("it", "O", "0"),
    ]
    assert tagged("html").count('data-type="JJ"') == 2


def test_tagged_output_is_scored_by_its_predictions(cli, trained):
    Path("gold").write_text(json.dumps({"tokens": DOG, "upos": ["JJ", "NN", "NN"]}))
    Path("out").write_text(cli("tag", trained, "gold").stdout)
    scores = json.loads(cli("score", "gold", "out", "--task", "tags", "--json").stdout)
    assert scores["accuracy"] == pytest.approx(2 / 3)


def test_inspect(cli, trained):
    assert json.loads(cli("inspect", trained, "--json").stdout)["task"] == "tags"
    tokens = json.loads(cli("inspect", trained, "big red dog", "--json").stdout)["tokens"]
    assert [token["label"] for token in tokens] == ["JJ", "JJ", "NN"]


def test_the_baseline_and_its_report_speak_of_accuracy(cli):
    write("dev.txt", [*TEST, crfner.Sentence(DOG).with_tags(["JJ", "NN", "NN"])])
    printed = cli("baseline", "train.txt", "--dev", "dev.txt", "--task", "tags", "-o", "out").stdout
    page = Path("out/report.html").read_text("utf-8")
    assert json.loads(Path("out/scores.json").read_text("utf-8"))["accuracy"] == 1
    assert "unknown words" in printed and "test accuracy<b>100.00" in page
    assert "with the wrong tag" in page and "dev F1" not in page and "entit" not in page


def test_studies_speak_of_accuracy(cli):
    common = "train.txt", "--dev", "test.txt", "--task", "tags", "--seeds", 1, "--jobs", 1
    common += "--set", "epochs=2"
    for printed in (cli("ablate", *common), cli("tune", *common, "--trials", 2, "-o", "set.toml")):
        assert "dev accuracy" in printed.stdout and "F1" not in printed.stdout
        assert "margin" not in printed.stdout and "threshold" not in printed.stdout


@pytest.mark.parametrize(
    ("content", "fails"),
    [
        ("big JJ\nred JJ\ndog NN\n", True),
        ("big/JJ red/JJ dog/NN\n", True),
        ("1\tdog\tdog\tNOUN\tNN\t_\t0\troot\t_\t_\n", True),
        ('{"tokens": ["dog", ","], "tags": ["NN", ","]}', True),
        ('{"tokens": ["big", "dog"], "upos": ["ADJ", "NOUN"]}', True),
        ('{"tokens": ["big", "red", "dog"], "tags": ["JJ", "JJ", "NN"]}', False),
        ("word,tag\nbig,JJ\nred,JJ\n\ndog,NN\n", False),
    ],
)
def test_without_the_task_the_option_is_named(content, fails, cli):
    Path("file").write_text(content)
    assert cli("train", "file", "-o", "model", fails=fails).stderr.count("--task tags") == 1
    if not fails:
        assert "--task" not in cli("train", "file", "-o", "model", "--task", "ner").stderr
        with pytest.warns(crfner.CrfnerWarning, match="scheme='plain'"):
            crfner.train(crfner.read("file"))


def test_what_cannot_apply_is_refused(cli, trained, tagger_file):
    Path("spans").write_text('{"text": "in Katy now", "label": [[3, 7, "LOC"]]}')
    Path("same").write_text("a X\nb X\n")
    Path("surplus").write_text("in\tIN\nNew\tYork\tNNP\nnow\tRB\n")
    train = "train", "-o", "model", "--task", "tags"
    for arguments, cause in [
        (("tag", trained, "test.txt", "--threshold", 0.5), "for entities"),
        (
            (
                "tag",
                trained,
                "test.txt",
                "--link",
                Path(__file__).parents[1] / "formats/cases/places-ambiguous.csv",
            ),
            "for entities",
        ),
        (("evaluate", tagger_file, "test.txt", "--scheme", "plain"), "does not go with"),
        ((*train, "train.txt", "--scheme", "iob2"), "does not go with"),
        ((*train, "train.txt", "--curriculum", "max"), "plain tags have none"),
        ((*train, "train.txt", "--init", tagger_file), "is for ner"),
        ((*train, "spans"), "spans:1: has no tag for each token"),
        ((*train, "same"), "every token has the tag 'X'"),
        ((*train, "surplus"), "surplus:2:"),
        (("curriculum", "train.txt", "--dev", "test.txt", "--task", "tags"), "have none"),
    ]:
        assert cause in cli(*arguments, fails=True).stderr
    with pytest.raises(crfner.CrfnerError, match="3 tokens need as many tags, not 2"):
        crfner.Sentence(DOG).with_tags(["JJ", "NN"])
    with pytest.raises(crfner.CrfnerError, match="the dev corpus"):
        crfner.train(TRAIN, [crfner.Sentence(DOG, (crfner.Span(0, 2, "JJ"),))])


def test_a_thousand_conll_2000_sentences_reach_95_percent(data):
    with warnings.catch_warnings(action="error"):
        corpus = crfner.read(data / "conll2000" / "train.txt", scheme="plain", label_column=2)
    assert (len(corpus), sum(len(s.tokens) for s in corpus)) == (8936, 211_727)
    model, held_out = crfner.train(corpus[:1000], settings={"epochs": 10}), corpus[7000:]
    found, wanted = (np.concatenate(tags) for tags in (model.predict(held_out), tags_of(held_out)))
    assert np.mean(found == wanted) > 0.95
