"""A corpus's language, as far as that decides which pretrained resources it gets."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from crfner.corpus.sentence import Sentence

LANGUAGES = ("english", "german", "spanish", "chinese", "other")
ENGLISH, GERMAN, SPANISH, CHINESE, OTHER = LANGUAGES
_SAMPLED_SENTENCES = 500


class _Signs(NamedTuple):
    """Words, separated by spaces."""

    common: str
    """Together, 10 to 35% of a text in the language. Its neighbours share some of them."""
    surest: str
    foreign: str = ""
    """Common in the neighbours alone. They are listed where those share even the surest words."""

    def fit(self, counts: Counter[str]) -> bool:
        common, surest, foreign = (sum(counts[word] for word in own.split()) for own in self)
        total = counts.total()
        return common > 0.07 * total and surest > 0.01 * total and foreign < 0.25 * surest


_SIGNS = {
    ENGLISH: _Signs(
        "the of and to for with that this you it is are was were have has be from by at on my not "
        "they we will but his her what",
        "the and",
    ),
    GERMAN: _Signs(
        "der die das den dem des und ist nicht von mit zu auf für ein eine sich auch im wird ich",
        "und ist nicht auf für auch wird",
        "het een niet voor nie "  # Dutch and Afrikaans
        "vun ass fir op nich för "  # Luxembourgish and Low German
        "isch nöd nit vo uf ned",  # Swiss and Bavarian dialects
    ),
    SPANISH: _Signs(
        "de la el que y en los del se las por un con una para es al no lo",
        "y los las",
        "não uma um com em ao unha non da do "  # Portuguese and Galician
        "els les amb per és dels "  # Catalan, Occitan and French
        "il di che della "  # Italian
        "ye nun pa pal os as",  # Asturian and Aragonese
    ),
}


def language_of(sentences: Sequence[Sentence]) -> str:
    import regex  # tagging must start quickly

    sample = sentences[:: 1 + len(sentences) // _SAMPLED_SENTENCES]
    words = [token.lower() for sentence in sample for token in sentence.tokens if token.isalpha()]
    text = "".join(words)
    han = len(regex.findall(r"\p{Han}", text))
    # Japanese and Korean use Chinese characters too, among their own.
    kana_and_hangul = len(regex.findall(r"[\p{Hiragana}\p{Katakana}\p{Hangul}]", text))
    if han > 0.4 * len(text) and kana_and_hangul < 0.1 * han:
        return CHINESE
    counts = Counter(words)
    return next((language for language, signs in _SIGNS.items() if signs.fit(counts)), OTHER)
