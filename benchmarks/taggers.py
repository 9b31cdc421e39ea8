"""One side of a comparison of tagging or segmenting. Each is timed once in its process, so that
no earlier call has filled a cache. Imports are local, so no side holds another's libraries.
"""

import gc
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from harness import Figures


def _timed(work: Callable[[], Any]) -> tuple[float, Any]:
    gc.collect()  # or the garbage of making the input might be charged to this side
    began = time.process_time()
    result = work()
    return time.process_time() - began, result


def train_tutorial(model: Path, limit: int | None) -> None:
    import sklearn_crfsuite
    from recipes import TUTORIAL, sentences_of, tags_of, tutorial_dicts

    train = sentences_of("harvey", "train", limit)
    crf = sklearn_crfsuite.CRF(**TUTORIAL, model_filename=str(model))
    crf.fit([tutorial_dicts(each.tokens) for each in train], list(map(tags_of, train)))


def tutorial_tagging(model: Path, lines: list[str]) -> Figures:
    """Straight through python-crfsuite, which sklearn-crfsuite calls for each sentence."""
    import pycrfsuite
    from recipes import tutorial_dicts

    tagger, sentences = pycrfsuite.Tagger(), [line.split() for line in lines]
    tagger.open(str(model))
    return {"seconds": _timed(lambda: [tagger.tag(tutorial_dicts(own)) for own in sentences])[0]}


def crfner_tagging(model: Path, call: str, lines: list[str]) -> Figures:
    """`lines` are raw text or, for `predict`, tokens with spaces between them."""
    from crfner import load

    loading, tagger = _timed(lambda: load(model))
    given = [line.split() for line in lines] if call == "predict" else lines
    method = getattr(tagger, call)
    seconds, _ = _timed(lambda: list(map(method, given)) if call == "extract" else method(given))
    return {"seconds": seconds, "loading": loading}


def segmenting(name: str, model: Path, lines: list[str]) -> Figures:
    if name == "crfner":
        from crfner import load

        segmenter = load(model)
        seconds, words = _timed(lambda: segmenter.segment_many(lines))
    else:
        module = __import__(name)
        if name == "jieba":
            module.setLogLevel("ERROR")
        cut = module.lcut if name == "jieba" else module.cut
        cut("字")  # this loads its dictionary
        seconds, words = _timed(lambda: list(map(cut, lines)))
    return {"seconds": seconds, "lengths": [list(map(len, own)) for own in words]}
