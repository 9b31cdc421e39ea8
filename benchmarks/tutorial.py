"""The sklearn-crfsuite tutorial's recipe on HarveyNER, start to finish: tutorial.py TRAIN DEV TEST

It prints the test F1. Of crfner it uses only the reader and the scorer.
"""

import sys

import sklearn_crfsuite
from recipes import TUTORIAL, tags_of
from tutorial_features import tutorial_dicts

from crfner.corpus.schemes import spans_from_tags
from crfner.formats.reading import read
from crfner.scoring.counts import count


def main() -> None:
    train, *scored = map(read, sys.argv[1:])
    crf = sklearn_crfsuite.CRF(**TUTORIAL)
    crf.fit([tutorial_dicts(s.tokens) for s in train], [tags_of(s) for s in train])
    for corpus in scored:
        predicted = crf.predict([tutorial_dicts(sentence.tokens) for sentence in corpus])
        f1 = count(corpus, list(map(spans_from_tags, predicted))).micro.f1
    print(f1)


if __name__ == "__main__":
    main()
