"""Store a file of each kind, with what it answers: python tests/compatibility/make_files.py FOLDER

Run this once for each new format version, into a new folder. Never remake an old folder: its files
stand for those that users have kept. All are trained on the bundled, invented samples.
"""

import contextlib
import json
import lzma
import pickle
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import crfner
from crfner.corpus.sentence import Document
from crfner.datasets import SAMPLE_FOLDER
from crfner.formats.writing import render

ENGLISH = [
    "Water is over Corliss Rd. at Sable Creek, #EastMoor!",
    "@boats FM1960 http://a.b/c é 北",
    "water is over corliss road",
    "Avoid Sable\u200b Creek and Cor-\nliss Road.\n\nSable Creek is rising. Corliss is shut.",
    "ฉันไปหนองฟ้าใสเมื่อวาน",
]
CHINESE = ["林晓舟在云溪镇开了一家书店。v2.0", "我们明天去上海看朋友 好吗"]
EVERY_VIEW = """
extends = "default"
training.pruning = 0.02
[resources]
mentions.lexicon = "training"
names.lexicon = "names.tsv"
strings.variety = "training"
vectors.embedding = "words.emb"
paths.embedding = "paths"
[groups.rest]
templates = [
    "length+case", "grams3", "lists.class", "mentions.tag", "names.begin+names.inside+names.end",
    "strings.av2", "vectors.vector @ 0 1", "vectors.signs", "vectors.cluster1", "vectors.capitals",
    "paths.clusters",
]
"""
PIPELINE = """
extends = "default"
training.pruning = 0.02
resources.cut.segmenter = "segmenter.crfner"
groups.cut.templates = ["cut.tag", "cut.graded", "cut.marginals", "cut.word", "cut.position"]
"""
CHINESE_WORDS = """
extends = "default"
training.pruning = 0.02
resources.own.chinese_words = "chinese-words.txt"
groups.own.templates = ["own.begin", "own.end"]
"""


def run(command, folder):
    call = [sys.executable, "-m", "crfner", *command.split()]
    return subprocess.run(call, cwd=folder, check=True, capture_output=True, text=True).stdout


def answers(path):
    model = crfner.load(path)
    if isinstance(model, crfner.Segmenter):
        return {"words": {text: model.segment(text) for text in CHINESE}}
    texts = CHINESE if model.tokenizer.by_character else ENGLISH
    return {
        "entities": {text: model.extract(text) for text in texts},
        "paths": {text: model.predict_nbest(model.tokenizer.split(text), 2) for text in texts},
    }


def with_inner(sentence):
    """The first word of each longer entity is a NAME within it."""
    names = [crfner.Span(a, a + 1, "NAME") for a, b, _ in sentence.spans if b - a > 1]
    return sentence.with_spans([*sentence.spans, *names])


def in_documents(sentences):
    return [replace(s, document=Document("", number=1 + i // 5)) for i, s in enumerate(sentences)]


def train_all(scratch):
    for name in ("dev.conll", "chinese.conll", "segmented.txt"):
        (scratch / name).write_bytes((SAMPLE_FOLDER / name).read_bytes())
    english = "\n".join(" ".join(s.tokens) for s in crfner.read(scratch / "dev.conll"))
    inputs = {
        "english.txt": english,
        "nested.conll": "".join(
            render(map(with_inner, crfner.read(scratch / "dev.conll")), "conll")
        ),
        "documents.conll": "".join(
            render(in_documents(crfner.read(scratch / "dev.conll")), "conll")
        ),
        "thai.conll": (
            Path(__file__).parents[2] / "tests/text/cases/unspaced-thai.conll"
        ).read_text("utf-8"),
        "names.tsv": "Corliss Road\troad\nSable Creek\triver\n",
        "paths": "0110\tcreek\t9\n0111\troad\t7\n1\twater\t5\n",
        "every.toml": EVERY_VIEW,
        "pipeline.toml": PIPELINE,
        "chinese-words.txt": "我们 1 0 2\n上海 0 1 1\n云溪镇 1 3 0\n朋友 2 0 5\n",
        "chinese-words.toml": CHINESE_WORDS,
    }
    for name, text in inputs.items():
        (scratch / name).write_text(text, "utf-8")
    small = "--dimensions 8 --clusters 4,16 --min-count 2"
    for command in (
        f"embed english.txt -o words.emb {small}",
        f"embed segmented.txt --characters -o characters.emb {small}",
        "train dev.conll --features every.toml -o tagger.crfner",
        "train nested.conll --set pruning=0.02 -o nested.crfner",
        "train documents.conll --set pruning=0.02 -o documents.crfner",
        "train thai.conll --set pruning=0.02 -o thai.crfner",
        "train segmented.txt --task segment -o segmenter.crfner",
        "train chinese.conll --features pipeline.toml -o pipeline.crfner",
        "train chinese.conll --features chinese-words.toml -o chinese-words.crfner",
        "joint chinese.conll --segmented segmented.txt --embedding characters.emb "
        "--set pruning=0.02 -o joint.crfner",
    ):
        run(command, scratch)


def store_pickles(folder):
    """Each model is used first, since a pickle may hold whatever it has worked out by then."""
    objects = {name: crfner.load(folder / name) for name in ("tagger.crfner", "pipeline.crfner")}
    objects["segmenter"] = crfner.load(folder / "segmenter.crfner").with_words(["家书"])
    objects["segmenter"].segment(CHINESE[0])
    objects["pipeline.crfner"].extract(CHINESE[0])
    objects["entities"] = objects["tagger.crfner"].extract(ENGLISH[0])
    objects["curriculum"] = crfner.Curriculum("max", anti=True, start=0.25)
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        Path("spans.jsonl").write_text('{"text": "at Sable Creek", "label": [[2, 14, "RIVER"]]}')
        objects["corpus"] = crfner.read("spans.jsonl")
    (folder / "objects.pickle.xz").write_bytes(lzma.compress(pickle.dumps(objects, 4)))


def main(folder):
    folder.mkdir()
    with tempfile.TemporaryDirectory() as scratch:
        train_all(Path(scratch))
        for path in [*Path(scratch).glob("*.crfner"), Path(scratch, "words.emb")]:
            (folder / path.name).write_bytes(path.read_bytes())
    expected = {path.name: answers(path) for path in sorted(folder.glob("*.crfner"))}
    expected["words.emb"] = json.loads(run("embed words.emb --show creek --json", folder))
    store_pickles(folder)
    features = [[{"word": "Sable"}, {"word": "Creek", "size": 0.5}], [{"word": "rain"}]]
    estimator = crfner.CRF(c2=0.1).fit(features, [["B-RIVER", "I-RIVER"], ["O"]])
    (folder / "estimator.pickle").write_bytes(pickle.dumps(estimator, 4))
    expected["estimator.pickle"] = [features, estimator.predict_marginals(features).tolist()]
    (folder / "expected.json").write_text(json.dumps(expected, ensure_ascii=False), "utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
