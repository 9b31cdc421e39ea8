"""This one file adds a kind of resource, and nothing in the package knows of it."""

import pickle
from dataclasses import dataclass
from pathlib import Path

import pytest

import crfner
from crfner.features.resource import Resource
from crfner.features.views import WordView


@dataclass
class Register(Resource):
    """Whether a word is in a file, from a given line on."""

    words: list[str]
    kind = "register"
    option_names = ("skip",)

    @classmethod
    def open(cls, spec, context):
        return cls(Path(spec.sources[0]).read_text().split()[spec.options.get("skip", 0) :])

    def views(self, others):
        return {"listed": WordView(lambda words: [str(word in self.words) for word in words])}

    def to_tree(self, used):
        return {"words": self.words}

    @classmethod
    def from_tree(cls, tree, groups):
        return cls(tree["words"])


def test_a_model_trains_saves_and_loads_with_it(tmp_path):
    boats = [f"w{number}" for number in range(3, 400, 7)]
    (tmp_path / "boats.txt").write_text("\n".join(["w400", *boats]))
    (tmp_path / "set.toml").write_text(
        'resources.boats = { register = "boats.txt", skip = 1 }\n'
        'groups.boats.templates = ["boats.listed"]'
    )
    corpus = [
        crfner.Sentence([word], (crfner.Span(0, 1, "BOAT"),) * (word in boats))
        for word in (f"w{number}" for number in range(300))
    ]
    crfner.train(corpus, features=tmp_path / "set.toml").save(tmp_path / "model")
    (tmp_path / "boats.txt").unlink()
    loaded = crfner.load(tmp_path / "model")
    for tagger in (loaded, pickle.loads(pickle.dumps(loaded))):
        assert tagger.predict([["w395"], ["w396"], ["w400"]]) == [["B-BOAT"], ["O"], ["O"]]


def test_its_options_are_refused_for_other_kinds(tmp_path, sample):
    (tmp_path / "set.toml").write_text('extends = "default"\nresources.a = {lexicon="a", skip=1}')
    with pytest.raises(crfner.CrfnerError, match="unknown key 'skip'"):
        crfner.train(sample["dev"], features=tmp_path / "set.toml")
