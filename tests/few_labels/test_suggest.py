import json
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

import crfner
from crfner.corpus.copies import NearCopies, words_of
from crfner.formats.streaming import Passage
from crfner.model import suggestion

PLAIN = "please stay safe tonight"
DOUBTFUL = "Quillon Varda and Zephyr Nook were cut off beyond Ombry"
word_sets = st.frozensets(
    st.sampled_from(["a", "b", "cc", "dd", "ee", "fff", "ggg", "h", "i", "j"])
)


def chosen(tagger, texts, number, batch=100):
    documents = [Passage(line, text) for line, text in enumerate(texts)]
    batches = [documents[first : first + batch] for first in range(0, len(documents), batch)]
    return [document.text for document in suggestion.suggest(tagger, batches, number)]


@given(st.lists(word_sets, max_size=20), word_sets)
def test_the_index_finds_just_the_near_copies_that_comparing_all_does(texts, words):
    near = any(10 * len(words & other) >= 7 * len(words | other) for other in texts)
    assert (words in NearCopies(texts)) == near


def test_copies_may_differ_in_case_numbers_and_links():
    assert words_of(["Ombry", ":", "3", "ft", "https://t.co/abc"]) == words_of(
        ["ombry", "12", "FT", "!"]
    )


def test_doubtful_texts_come_first_and_copies_and_trained_texts_never(tagger, sample):
    trained = [" ".join(sentence.tokens) for sentence in sample["train"][:20]]
    texts = [PLAIN, "", DOUBTFUL, f"RT {DOUBTFUL} !", DOUBTFUL, *trained, " "]
    first, second = chosen(tagger, texts, 10)
    assert DOUBTFUL in first and second == PLAIN


def test_a_word_counts_less_once_a_chosen_text_has_it(tagger):
    frames = ["nobody reached {}", "trucks are leaving {} today", "{} looks bad", "see {} soon"]
    texts = [frame.format("Quillon Varda Zephyr") for frame in frames] + ["we left Ombry Nook"]
    assert chosen(tagger, [texts[0], texts[-1]], 1) == [texts[0]]
    assert texts[-1] in chosen(tagger, texts, 4)


def test_a_long_stream_keeps_only_its_most_doubtful_texts(tagger, monkeypatch):
    monkeypatch.setattr(suggestion, "_SHORTLIST", 2)
    monkeypatch.setattr(suggestion, "_SHORTLIST_PER_CHOICE", 1)
    dull = [f"please stay safe {'z' * length}" for length in range(1, 30)]
    assert chosen(tagger, [*dull[:9], DOUBTFUL, *dull[9:]], 1, batch=3) == [DOUBTFUL]


@pytest.fixture
def tweets(tmp_path):
    rows = [
        {"id": "t-1", "tweet": "Water is over Corliss Road, 😀 Ombry", "label": [[0, 5, "OLD"]]}
    ]
    rows.append({"id": 2**60, "tweet": PLAIN})
    (tmp_path / "tweets.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return tmp_path / "tweets.jsonl", rows


def test_label_studio_gets_predictions_and_ids_but_no_labels(cli, tagger, tagger_file, tweets):
    path, rows = tweets
    result = cli("suggest", tagger_file, path, "-n", 5)
    tasks = json.loads(result.stdout)
    kept = [{"line": n, "id": row["id"], "text": row["tweet"]} for n, row in enumerate(rows, 1)]
    assert [task["data"] for task in tasks] == kept
    assert all(task.keys() == {"data", "predictions"} for task in tasks)
    guesses = [(g["value"]["text"], g["score"]) for g in tasks[0]["predictions"][0]["result"]]
    assert guesses == [(e.text, e.confidence) for e in tagger.extract(rows[0]["tweet"])] != []
    assert result.stderr == "Chose 2 of 2 texts.\n"
    path.with_suffix(".json").write_text(result.stdout, "utf-8")
    with pytest.raises(crfner.CrfnerError, match="no finished annotation"):
        crfner.read(path.with_suffix(".json"))


def test_plain_lines_are_known_by_their_number(cli, tagger_file):
    result = cli(
        "suggest", tagger_file, "-", "-n", 1, "--to", "doccano", stdin=f"{PLAIN}\n{DOUBTFUL}"
    )
    row = json.loads(result.stdout)
    assert (row["line"], row["text"]) == (2, DOUBTFUL)


def test_a_file_with_nothing_new_is_refused(cli, tagger_file, sample):
    result = cli("suggest", tagger_file, sample["train"].path, fails=True)
    assert "has no text that is new to the model" in result.stderr


def test_a_model_that_reads_columns_says_that_raw_text_has_none(cli, sample, tmp_path):
    (tmp_path / "set.toml").write_text('[groups.own]\ntemplates = ["lower", "column1"]')
    corpus = [replace(s, columns=(tuple(s.tokens),)) for s in sample["train"][:20]]
    crfner.train(corpus, features=tmp_path / "set.toml").save(tmp_path / "model")
    result = cli("suggest", tmp_path / "model", "-", stdin=DOUBTFUL, fails=True)
    assert "use column1, which this input lacks" in result.stderr


def test_dev_texts_are_never_chosen(tagger, sample):
    dev = [" ".join(sentence.tokens).upper() for sentence in sample["dev"]]
    assert chosen(tagger, [*dev, DOUBTFUL], 10) == [DOUBTFUL]


def test_excluded_texts_and_their_near_copies_are_never_chosen(cli, tagger_file, tmp_path):
    text, test = tmp_path / "text.txt", tmp_path / "test.conll"
    text.write_text(f"RT {DOUBTFUL} today\n{PLAIN}\n")
    test.write_text("".join(f"{token}\tO\n" for token in DOUBTFUL.split()))
    arguments = "suggest", tagger_file, text, "--to", "doccano"
    assert len(cli(*arguments).stdout.splitlines()) == 2
    assert json.loads(cli(*arguments, "--exclude", test).stdout)["text"] == PLAIN
