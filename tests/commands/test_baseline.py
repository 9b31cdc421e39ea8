"""`baseline` on one's own files: what it holds out, what it reports, and what it suggests."""

import html
import json
import re
import shlex

import pytest

import crfner
from crfner.commands import main
from crfner.corpus.corpus import Corpus
from crfner.corpus.sentence import Sentence, Span
from crfner.datasets import SAMPLE_FOLDER
from crfner.experiments.splits import hold_out

TRAIN, DEV, TEST = (SAMPLE_FOLDER / f"{name}.conll" for name in ("train", "dev", "test"))
TOWNS = ["Katy", "Alvin", "Tomball", "Humble", "Conroe", "Baytown", "Pearland"]


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "quick.toml").write_text('extends = "default"\n[training]\nepochs = 3')


def tweet(text, town):
    start = text.index(town)
    return {"text": text, "places": [{"start": start, "end": start + len(town), "label": "TOWN"}]}


def write_tweets(path, count, first=0):
    forms = ["Water rising in {} at {} pm", "#{} needs {} boats", "Shelter  open ({}), {} beds"]
    towns = [(n, TOWNS[n % 7]) for n in range(first, first + count)]
    tweets = [tweet(forms[n % 3].format(town, n), town) for n, town in towns]
    path.write_text("".join(json.dumps(each) + "\n" for each in tweets))
    return tweets


def baseline(cli, *arguments):
    options = "--features", "quick.toml", "-o", "out", "--json"
    scores = json.loads(cli("baseline", *arguments, *options).stdout)
    with open("out/report.html", encoding="utf-8") as page:
        return scores, html.unescape(page.read())


def test_given_files_are_scored_as_train_and_evaluate_would(cli):
    scores, page = baseline(cli, TRAIN, "--dev", DEV, "--test", TEST)
    cli("train", TRAIN, "--dev", DEV, "--features", "quick.toml", "-o", "model")
    evaluated = json.loads(cli("evaluate", "model", TEST, "--json").stdout)
    assert (scores["micro"], scores["test"]["interval"]) == (
        evaluated["micro"],
        evaluated["interval"],
    )
    assert scores["held_out"] == {} and "held out" not in page
    assert page.index("Errors on dev") < page.index("Top features")


def test_held_out_raw_text_scores_what_tagging_it_gives(cli, tmp_path):
    tweets = {name: write_tweets(tmp_path / name, 60, n) for name, n in {"a": 0, "b": 60}.items()}
    scores, page = baseline(cli, "a", "b", "--label-column", "places")
    held = {
        role: [tweets[file][line - 1] for file, lines in by_file.items() for line in lines]
        for role, by_file in scores["held_out"].items()
    }
    assert [len(held["dev"]), len(held["test"])] == [12, 12]
    assert "12 texts for dev and 12 texts for test" in page and "Trained on 96 texts" in page
    assert scores["test"]["subsets"]["without_copies"]["sentences"] == 12
    tagger = crfner.load("out/model.crfner")
    found = [[(e.start, e.end) for e in tagger.extract(each["text"])] for each in held["test"]]
    wanted = [(each["places"][0]["start"], each["places"][0]["end"]) for each in held["test"]]
    assert scores["micro"]["predicted"] == sum(map(len, found))
    assert scores["micro"]["correct"] == sum(map(list.__contains__, found, wanted)) > 6


def test_the_page_has_the_warnings_of_stats_and_shows_text_as_written(cli, tmp_path):
    first, *_ = write_tweets(tmp_path / "a", 40)
    cut = tweet("Roads  shut (EastKatyside)\x07 now", "Katy")
    (tmp_path / "dev").write_text(f"{json.dumps(first)}\n{json.dumps(cut)}\n")
    scores, page = baseline(cli, "a", "--dev", "dev", "--label-column", "places")
    assert list(scores["held_out"]) == ["test"] and scores["dev"]["unreachable"] == 1
    assert any("dev shares 1 of its texts" in each for each in scores["warnings"])
    assert all(warning in page for warning in scores["warnings"])
    assert "1 of the 2 gold entities could not be found" in page
    assert 'Roads  shut (East<mark class="gold">Katy<small>TOWN</small></mark>side)' in page
    assert "\x07" not in page and "<th>complex</th>" not in page


def test_suggested_commands_repeat_the_users_options(cli, tmp_path):
    write_tweets(tmp_path / "my tweets", 40)
    _, page = baseline(cli, "my tweets", "--label-column=places", "--map", "TOWN=LOC", "--strict")
    commands = [shlex.split(line) for line in re.findall("<code>(.*)</code>", page)]
    parsed = [main.get_command(None, c[1]).make_context(c[1], c[2:]).params for c in commands]
    assert [each["features"] for each in parsed[:2]] == ["vectors", "contextual"]
    assert parsed[0]["sources"] == ("my tweets",) and parsed[0]["output"] == "out-vectors"
    assert (parsed[0]["label_column"], parsed[0]["strict"]) == ("places", True)
    cli(*commands[-1][1:])
    assert crfner.load("out/final.crfner").types == ("LOC",)


def test_the_test_set_is_also_scored_in_lower_case_and_in_capitals(cli, tmp_path):
    output = cli("baseline", "-o", tmp_path).stdout
    test = json.loads((tmp_path / "scores.json").read_text("utf-8"))["test"]
    rows = [row.split() for row in TEST.read_text("utf-8").splitlines()]
    for key, case in ("lower_case", str.lower), ("capitals", str.upper):
        lines = (f"{case(row[0])} {row[-1]}\n" if row else "\n" for row in rows)
        (tmp_path / key).write_text("".join(lines), "utf-8")
        scores = cli("evaluate", tmp_path / "model.crfner", tmp_path / key, "--json").stdout
        assert test[key] == json.loads(scores)["micro"]
        assert key.replace("_", " ") in output
        assert key.replace("_", " ") in (tmp_path / "report.html").read_text("utf-8")


def test_segmented_text_gets_a_segmenter(cli):
    scores, page = baseline(cli, SAMPLE_FOLDER / "segmented.txt")
    assert list(scores["types"]) == ["WORD"] and "OOV recall" in page
    assert "--features vectors" not in page


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["harvy"], "neither a file nor one of the named data sets (sample, harvey"),
        (["sample", "--dev", DEV], "for a file of that name, write ./sample"),
        (["two.conll"], "too few distinct labelled sentences (2) to hold any out"),
        ([TRAIN, "--test", "none.conll"], "none.conll: has no entities"),
        ([TRAIN, SAMPLE_FOLDER / "segmented.txt"], "segmented.txt: is segmented text"),
    ],
)
def test_a_slip_is_explained_and_leaves_no_folder(cli, tmp_path, arguments, cause):
    (tmp_path / "two.conll").write_text("in O\nKaty B-X\n\nat O\nAlvin B-X\n\n" * 9)
    (tmp_path / "none.conll").write_text("in O\nKaty O\n")
    assert cause in cli("baseline", *arguments, fails=True).stderr
    assert not list(tmp_path.glob("baseline*"))


def corpus_of(texts, labelled=lambda index: True):
    spans = [(Span(0, 1, "X"),) * labelled(index) for index in range(len(texts))]
    sentences = [Sentence(text.split(), spans[n], line=n) for n, text in enumerate(texts)]
    return Corpus(sentences, "file", "conll")


def test_copies_and_retweets_stay_together():
    forms = ["Road {} is shut", "RT @ana: Road {} is shut", "ROAD {} is shut! https://t.co/{}x"]
    parts = hold_out(corpus_of([f.format(n, n) for f in forms for n in range(50)]), ["dev", "test"])
    assert sorted(s.line for part in parts.values() for s in part) == list(range(150))
    texts = {name: {sentence.line % 50 for sentence in part} for name, part in parts.items()}
    assert {name: len(own) for name, own in texts.items()} == {"train": 40, "dev": 5, "test": 5}


def test_a_tenth_comes_in_runs_from_all_through_a_sorted_file():
    corpus = corpus_of([f"text {n}" for n in range(5000)], labelled=lambda index: index >= 4970)
    lines = [sentence.line for sentence in hold_out(corpus, ["test"])["test"]]
    assert 475 <= len(lines) <= 525 and sum(line >= 4970 for line in lines) == 3
    assert {line // 500 for line in lines} == set(range(10))
    assert sum(line + 1 in lines for line in lines) > 0.9 * len(lines)


@pytest.mark.parametrize("size", [3, 4, 9, 10, 11, 199])
def test_no_part_of_a_small_corpus_is_empty(size):
    parts = hold_out(corpus_of([f"text {n}" for n in range(size)]), ["dev", "test"])
    assert sum(map(len, parts.values())) == size and all(map(len, parts.values()))
