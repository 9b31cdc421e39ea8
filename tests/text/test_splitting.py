"""Elisions, addresses and e-mail: raw text is split as the training file was."""

import json
import random

import pytest

import crfner
from crfner import Sentence, Span
from crfner.corpus.tokenizer import Tokenizer
from crfner.errors import CrfnerError
from crfner.features.handcrafted import built_in_view

FRENCH = "L’Orvanie qu'il quitte, d’Arc sull'Île O'Brien aujourd'hui"


def fitted(*lines):
    return Tokenizer.fit([Sentence(line.split()) for line in lines])


@pytest.mark.parametrize(
    ("corpus", "tokens"),
    [
        (
            "qu' il aime l’ eau d' ici , aujourd'hui",
            "L' Orvanie qu' il quitte , d' Arc sull' Île O'Brien aujourd'hui",
        ),
        (
            "qu'il aime l'eau d'ici , aujourd'hui",
            "L'Orvanie qu'il quitte , d'Arc sull'Île O'Brien aujourd'hui",
        ),
        ("five o' clock , all", "L'Orvanie qu'il quitte , d'Arc sull'Île O'Brien aujourd'hui"),
        (
            "il aime l ' eau d ' ici",
            "L ' Orvanie qu ' il quitte , d ' Arc sull ' Île O ' Brien aujourd ' hui",
        ),
    ],
)
def test_elisions_are_split_as_the_tokens_show(corpus, tokens):
    tokenizer = Tokenizer.from_json(json.loads(json.dumps(fitted(corpus).to_json())))
    assert tokenizer.split(FRENCH) == tokens.split()


def test_elisions_are_learnt_from_spans(tmp_path):
    record = {"text": "Parla dell’Italia, dell'acqua e dell'aria.", "label": [[11, 17, "LOC"]]}
    (tmp_path / "train.jsonl").write_text(json.dumps(record))
    tokens = Tokenizer.fit(crfner.read(tmp_path / "train.jsonl")).split("Dell'Orvania O'Brien")
    assert tokens == ["Dell'", "Orvania", "O'Brien"]


ADDRESSES = ["12 Elm St., Apt #4, Eskmoor", "7 Oak Ave, Tarnwick", "9 N. Mill Rd. Ulm"]


@pytest.mark.parametrize(
    ("lines", "by_space"),
    [
        (ADDRESSES, True),
        (["[INFO] sshd[12]: user=odo - ok", "[WARN] cron[7]: user=una - late"], True),
        (["they met , and left .", "Lane(s shut , e.g.so on ."], False),
        (["they met and left", "no punctuation here"], False),
    ],
)
def test_the_corpus_shows_whether_only_spaces_split(lines, by_space):
    assert (fitted(*lines).split("5 Ash Rd, (rear)") == ["5", "Ash", "Rd,", "(rear)"]) == by_space


def test_the_split_can_be_forced_and_whole_records_are_scored(cli, tmp_path):
    rows = ["".join(f"{t}\t{'N' if t.isdigit() else 'W'}\n" for t in a.split()) for a in ADDRESSES]
    train, test, model = (tmp_path / name for name in ("train.conll", "test.conll", "model"))
    train.write_text("\n".join(rows))
    test.write_text("\n".join(rows).replace("Oak\tW", "Oak\tN"))
    for options, tokens in ((), ["Ave,"]), (("--set", "split=punctuation"), ["Ave", ","]):
        cli("train", train, "--task", "tags", "-o", model, *options)
        assert json.loads(cli("tag", model, stdin="Ave,\n").stdout)["tokens"] == tokens
    scores = json.loads(cli("evaluate", model, test, "--json").stdout)
    assert scores["whole_records"] == {"accuracy": 2 / 3, "records": 3, "correct": 2}
    assert "whole records" in cli("evaluate", model, test).stdout

    prose = [Sentence(["to", "Ulm", ","], (Span(1, 2, "LOC"),))]
    assert crfner.train(prose, settings={"split": "spaces"}).tokenizer.split("a, b") == ["a,", "b"]
    with pytest.raises(CrfnerError, match="spaces or punctuation"):
        crfner.train(prose, settings={"split": "words"})


@pytest.mark.parametrize("address", ["zoë.müller@bücher.example", "иван@почта.рф", "a@b.com"])
def test_an_address_in_any_alphabet_is_one_token(address):
    assert fitted("any corpus").split(f"<{address}>.") == ["<", address, ">", "."]


def test_the_kinds_of_token():
    kinds = {
        "email": "a.b+c@d.co.uk иван@почта.рф",
        "link": "https://x.y/z WWW.x.de weather.gov bit.ly/3x",
        "ip": "10.0.0.1",
        "date": "2017-08-27 8/27/17 27.08.2017",
        "time": "10:30 9pm",
        "phone": "555-0100 713-555-0100 +441632960961 (713)555-0100 713.555.0100",
        None: "word @handle a@b 3.14 1,000 1990-1995 U.S. 77002 end.Next",
    }
    for kind, words in kinds.items():
        assert set(built_in_view("tokenkind").describe(words.split())) == {kind}


def test_unseen_addresses_in_running_text_are_found():
    chance = random.Random(0)

    def word():
        return "".join(chance.choices("abdeiklmnorstuü", k=chance.randint(3, 8)))

    def sentence(address):
        tokens = [word() for _ in range(6)]
        tokens[at := chance.randrange(6)] = address
        return Sentence(tokens, (Span(at, at + 1, "EMAIL"),))

    tagger = crfner.train([sentence(f"{word()}@{word()}.com") for _ in range(60)])
    unseen = [f"{word().title()}_{n}.{word()}@{word()}-{word()}.ac.jp" for n in range(20)]
    found = tagger.extract_many([" ".join(sentence(address).tokens) for address in unseen])
    assert [[entity.text for entity in own] for own in found] == [[each] for each in unseen]
