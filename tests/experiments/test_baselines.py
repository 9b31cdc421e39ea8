import pytest

import crfner
from crfner.datasets import SAMPLE_FOLDER
from crfner.experiments.baselines import named_features


def test_without_any_vectors_the_weibo_baseline_is_the_pipeline(monkeypatch):
    def unreachable(source):
        raise crfner.CrfnerError("no network")

    monkeypatch.delenv("CRFNER_DATA", raising=False)
    monkeypatch.setattr("crfner.features.kinds.embedding.load_embedding", unreachable)
    with pytest.warns(crfner.CrfnerWarning, match="could not be fetched"):
        features = named_features("weibo", crfner.read(SAMPLE_FOLDER / "chinese.conll"))
    assert features.name == "weibo-pipeline"
