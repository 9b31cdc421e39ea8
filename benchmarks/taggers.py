"""One side of a comparison of tagging or segmenting. Each is timed once in its process, so that
no earlier call has filled a cache. Imports are local, so no side holds another's libraries.
"""

import gc
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from harness import Figures, peak_megabytes

# The entity recogniser of en_core_web_sm has its own token vectors, so it needs none of these.
_NOT_FOR_NER = ["tok2vec", "tagger", "parser", "senter", "attribute_ruler", "lemmatizer"]


def _timed(work: Callable[[], Any]) -> tuple[float, float, Any]:
    """Processor time, wall time and the result."""
    gc.collect()  # or the garbage of making the input might be charged to this side
    began, began_wall = time.process_time(), time.perf_counter()
    result = work()
    return time.process_time() - began, time.perf_counter() - began_wall, result


def _first_pass(load: Callable[[], Any], work: Callable[[Any], Any]) -> tuple[Figures, Any]:
    """`work` is given what `load` returns."""
    loading, _, loaded = _timed(load)
    seconds, wall, result = _timed(partial(work, loaded))
    figures = {"loading": loading, "seconds": seconds, "with loading": loading + seconds}
    return figures | {"wall": wall, "megabytes": peak_megabytes()}, result


def train_crfsuite(model: Path, same_features: bool) -> None:
    """With the tutorial's settings, whose L1 penalty leaves few weights, and so tags quickly."""
    import sklearn_crfsuite
    from recipes import TUTORIAL, sentences_of, tags_of
    from same_features import load_features
    from tutorial_features import tutorial_dicts

    features = load_features() if same_features else tutorial_dicts
    train = sentences_of("harvey", "train")
    crf = sklearn_crfsuite.CRF(**TUTORIAL, model_filename=str(model))
    crf.fit([features(each.tokens) for each in train], list(map(tags_of, train)))


def _opened(tagger: Any, model: Path) -> Any:
    tagger.open(str(model))
    return tagger


def tutorial_tagging(model: Path, lines: list[str]) -> Figures:
    """Straight through python-crfsuite, which sklearn-crfsuite calls for each sentence."""
    from pycrfsuite import Tagger
    from tutorial_features import tutorial_dicts

    sentences = [line.split() for line in lines]
    return _first_pass(
        lambda: _opened(Tagger(), model),
        lambda tagger: [tagger.tag(tutorial_dicts(own)) for own in sentences],
    )[0]


def same_features_tagging(model: Path, lines: list[str]) -> Figures:
    """Also gives "ready": the part of the time that goes to tagging lists of attributes."""
    from pycrfsuite import Tagger
    from same_features import load_features

    sentences, ready = [line.split() for line in lines], []

    def work(loaded: Any) -> list[list[str]]:
        (tagger, features), tags = loaded, []
        for attributes in map(features, sentences):
            began = time.process_time()
            tags.append(tagger.tag(attributes))
            ready.append(time.process_time() - began)
        return tags

    figures, _ = _first_pass(lambda: (_opened(Tagger(), model), load_features()), work)
    return figures | {"ready": sum(ready)}


def spacy_tagging(singly: bool, texts: list[str]) -> Figures:
    # spaCy imports torch if it is installed, which would add to its memory and do nothing here.
    hidden = sys.modules.setdefault("torch", None) is None  # type: ignore[arg-type]
    import en_core_web_sm
    import spacy  # noqa: F401 (imports are no part of loading)

    def work(nlp: Any) -> list[list[tuple[int, int, str]]]:
        documents = map(nlp, texts) if singly else nlp.pipe(texts)
        return [[(e.start_char, e.end_char, e.label_) for e in each.ents] for each in documents]

    figures, _ = _first_pass(lambda: en_core_web_sm.load(exclude=_NOT_FOR_NER), work)
    if hidden:
        del sys.modules["torch"]
    return figures


def crfner_tagging(model: Path, call: str, lines: list[str], jobs: int = 1) -> Figures:
    """`lines` are raw text or, for `predict`, tokens with spaces between them."""
    from crfner import load

    given = [line.split() for line in lines] if call == "predict" else lines

    def work(tagger: Any) -> Any:
        method = getattr(tagger, call)
        return list(map(method, given)) if call == "extract" else method(given, n_jobs=jobs)

    return _first_pass(lambda: load(model), work)[0]


def segmenting(name: str, model: Path, lines: list[str]) -> Figures:
    if name == "crfner":
        from crfner import load

        figures, words = _first_pass(lambda: load(model), lambda own: own.segment_many(lines))
    else:
        if name == "jieba":
            __import__(name).setLogLevel("ERROR")

        def load_peer() -> Callable[[str], list[str]]:
            """rjieba reads its dictionary when it is imported, and jieba at its first call."""
            cut = getattr(__import__(name), "lcut" if name == "jieba" else "cut")
            cut("字")
            return cut

        figures, words = _first_pass(load_peer, lambda cut: list(map(cut, lines)))
    return figures | {"lengths": [list(map(len, own)) for own in words]}
