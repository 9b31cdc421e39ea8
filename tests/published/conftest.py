"""Toy stand-ins for every download, so that the scripts run unchanged, quickly and offline."""

import gzip
import json
import os
from pathlib import Path

import pytest

import crfner
from crfner.datasets import DATASETS, SAMPLE_FOLDER

ROOT = Path(__file__).resolve().parents[2]
SENTENCES = 40
# Python runs this in every new process. The toy files do not have the published checksums.
SITECUSTOMIZE = "import crfner.datasets as d; d.is_intact = lambda path, checksum: True"
SPACY_MODEL = """
import spacy

def load(exclude):
    nlp = spacy.blank("en")
    nlp.add_pipe("ner").add_label("GPE")
    nlp.initialize()
    return nlp
"""


def sample(name):
    blocks = (SAMPLE_FOLDER / name).read_text("utf-8").strip().split("\n\n")
    return [[line.split() for line in block.splitlines()] for block in blocks[:SENTENCES]]


def conll(sentences):
    return "".join("".join(" ".join(row) + "\n" for row in rows) + "\n" for rows in sentences)


def toy_corpus(name, split):
    if name == "twitter-clusters":
        return "00\tthe\t9\n01\twater\t5\n10\tstreet\t4\n"
    if DATASETS[name].format == "lexemes":
        values = (5, 6, 7) if split == "clusters" else (-3.0, -8.0, -9.0)
        return json.dumps(dict(zip(["the", "water", "Street"], values, strict=True)))
    if name == "pku":
        lines = (SAMPLE_FOLDER / "segmented.txt").read_text("utf-8").splitlines(keepends=True)
        return "".join(lines[:SENTENCES]) if split == "train" else "".join(lines[-20:]) + "甲 乙\n"
    if name.startswith("weibo"):
        kinds = [".NAM", ".NOM"] * SENTENCES
        return conll(
            [(row[0], row[-1] + kind * (row[-1] != "O")) for row in rows]
            for rows, kind in zip(sample("chinese.conll"), kinds, strict=False)
        )
    sentences = sample(f"{split}.conll")
    if name == "germeval":  # with a column of inner entities
        return conll([(row[0], row[-1], "O") for row in rows] for rows in sentences)
    if name == "conll2000":
        return conll([(r[0], "NN" + "P" * r[0].istitle(), r[-1]) for r in s] for s in sentences)
    return conll([(row[0], row[-1]) for row in rows] for rows in sentences)


def idrisi_line(sentence):
    text, offsets = sentence.located
    mentions = [
        {"type": kind, "start_offset": offsets[start][0], "end_offset": offsets[end - 1][1]}
        for start, end, kind in sentence.spans
    ]
    return json.dumps({"text": text, "location_mentions": mentions}) + "\n"


def write_data(folder):
    files = {
        file.path: toy_corpus(name, split)
        for name, dataset in DATASETS.items()
        for split, file in dataset.files.items()
    }
    for name, source, gap in (("tweets", "train.conll", " "), ("weibo", "chinese.conll", "")):
        lines = [gap.join(row[0] for row in rows) + "\n" for rows in sample(source)]
        # The finest clusters exist only where there are more than 512 words.
        lines += [chr(ord("一") + number) + "\n" for number in range(600)]
        files[f"unlabelled/{name}.txt.gz"] = "".join(lines) * 3
    unused = crfner.read(SAMPLE_FOLDER / "train.conll")[SENTENCES : 3 * SENTENCES]
    files["unlabelled/tweets.txt.gz"] += "".join(" ".join(s.tokens) + "\n" for s in unused)
    files["idrisi/train.jsonl"] = "".join(map(idrisi_line, unused[10:]))
    files["idrisi/dev.jsonl"] = "".join(map(idrisi_line, unused[:10]))
    for name in "bc5cdr/chemicals-only", "bc5cdr/diseases-only", "litbank/train":
        files[f"{name}.jsonl"] = files["idrisi/train.jsonl"]
    files["litbank/dev.jsonl"] = files["litbank/test.jsonl"] = files["idrisi/dev.jsonl"]
    files["bc5cdr/text.txt"] = "".join(" ".join(s.tokens) + "\n" for s in unused)
    names = (f"{' '.join(s.mention(span))}\t{span.type}\n" for s in unused for span in s.spans)
    files["bc5cdr/names.tsv"] = "".join(names)
    for split in "train", "dev", "test":  # with enough longer words to be a corpus of words
        rows = ([("昨天", "O"), *((r[0], r[-1]) for r in own)] for own in sample("chinese.conll"))
        files[f"japanese/{split}.bio"] = conll(own[:1] * 4 + own for own in rows)
    files["wikigold/wikigold.conll.txt"] = toy_corpus("harvey", "train")
    for relative, text in files.items():
        (folder / relative).parent.mkdir(parents=True, exist_ok=True)
        compress = gzip.compress if relative.endswith(".gz") else bytes
        (folder / relative).write_bytes(compress(text.encode()))


@pytest.fixture(scope="session")
def toy_environment(tmp_path_factory, toy_hub):
    folder = tmp_path_factory.mktemp("toy")
    write_data(folder / "data")
    (folder / "sitecustomize.py").write_text(SITECUSTOMIZE)
    (folder / "en_core_web_sm.py").write_text(SPACY_MODEL)
    return os.environ | {
        "PYTHONPATH": os.pathsep.join([str(folder), str(ROOT)]),
        "CRFNER_DATA": str(folder / "data"),
        "CRFNER_CACHE": str(folder / "cache"),
        "HF_HUB_CACHE": str(toy_hub),
        "HF_HUB_OFFLINE": "1",
    }
