"""The tutorial recipe's features. Nothing of crfner is imported, so none is in its memory."""

from collections.abc import Sequence
from typing import Any


def tutorial_dicts(words: Sequence[str], parts: Sequence[str] = ()) -> list[dict[str, Any]]:
    """The features of sklearn-crfsuite's tutorial; those of parts of speech only if given."""
    dicts = []
    for index, word in enumerate(words):
        features = {
            "bias": 1.0,
            "word.lower()": word.lower(),
            "word[-3:]": word[-3:],
            "word[-2:]": word[-2:],
            "word.isupper()": word.isupper(),
            "word.istitle()": word.istitle(),
            "word.isdigit()": word.isdigit(),
        }
        if parts:
            features["postag"], features["postag[:2]"] = parts[index], parts[index][:2]
        if index > 0:
            before = words[index - 1]
            features["-1:word.lower()"] = before.lower()
            features["-1:word.istitle()"] = before.istitle()
            features["-1:word.isupper()"] = before.isupper()
            if parts:
                part = parts[index - 1]
                features["-1:postag"], features["-1:postag[:2]"] = part, part[:2]
        else:
            features["BOS"] = True
        if index < len(words) - 1:
            after = words[index + 1]
            features["+1:word.lower()"] = after.lower()
            features["+1:word.istitle()"] = after.istitle()
            features["+1:word.isupper()"] = after.isupper()
            if parts:
                part = parts[index + 1]
                features["+1:postag"], features["+1:postag[:2]"] = part, part[:2]
        else:
            features["EOS"] = True
        dicts.append(features)
    return dicts
