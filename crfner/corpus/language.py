"""Whether a corpus is English, Chinese or neither, which decides the pretrained model it gets."""

from collections import Counter
from collections.abc import Sequence

import regex

from crfner.corpus.sentence import Sentence

ENGLISH, CHINESE, OTHER = LANGUAGES = ("english", "chinese", "other")
_SAMPLED_SENTENCES = 500
# Together, these are 10 to 30% of the words of English text.
_ENGLISH_WORDS = (
    "the of and to for with that this you it is are was were have has be from by at on my not they "
    "we will but his her what"
)


def language_of(sentences: Sequence[Sentence]) -> str:
    sample = sentences[:: 1 + len(sentences) // _SAMPLED_SENTENCES]
    words = [token.lower() for sentence in sample for token in sentence.tokens if token.isalpha()]
    text = "".join(words)
    han = len(regex.findall(r"\p{Han}", text))
    # Japanese and Korean use Chinese characters too, among their own.
    kana_and_hangul = len(regex.findall(r"[\p{Hiragana}\p{Katakana}\p{Hangul}]", text))
    if han > 0.4 * len(text) and kana_and_hangul < 0.1 * han:
        return CHINESE
    counts = Counter(words)
    english = sum(counts[word] for word in _ENGLISH_WORDS.split())
    # Dutch, Polish and others share some of those words, but not these two.
    surest = counts["the"] + counts["and"]
    return ENGLISH if english > 0.07 * len(words) and surest > 0.01 * len(words) else OTHER
