"""The tokenizer's rules in C against the regular expressions with which crfner 1.0 split text.

Stored models depend on these exact tokens.
"""

import random
import re
import sys
from dataclasses import replace
from functools import lru_cache
from itertools import chain, pairwise

import pytest
import regex
from hypothesis import given
from hypothesis import strategies as st

from crfner.corpus.characters import classes_of
from crfner.corpus.tokenizer import _EVIDENCE, Tokenizer
from crfner.model.allowed import word_places

# Character classes for the `regex` package, which knows Unicode's properties.
_EXTENDER = r"\p{M}\p{Emoji_Modifier}\u200c\u200d\U000e0020-\U000e007f"
_EXTENSION = rf"(?:\u200d\p{{Extended_Pictographic}}|[{_EXTENDER}])"
_FLAG = r"\p{Regional_Indicator}{2}"
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー"
_KATAKANA = r"\p{Katakana}[\p{Katakana}ーｰﾞﾟ\p{M}]*+"

_URL = r"(?i:https?://|www\.)[!#-;=?-Z_a-z~{0}]*[#/0-9=A-Z_a-z~{0}]"
# The bounds are the standard's, and keep a failed search for the @ from being quadratic.
_EMAIL = r"[A-Za-z0-9][A-Za-z0-9._+-]{0,63}+@(?:[A-Za-z0-9-]{1,63}+\.){1,8}[A-Za-z]{2,24}"


@lru_cache(maxsize=32)
def token_pattern(habits, ascii_only):
    """One pattern that matches every token."""
    if ascii_only:
        return re.compile("|".join([*_alternatives(habits, "", ""), r"\S"]))
    letters = rf"[[\p{{L}}\p{{Nl}}]--[{_UNSPACED}]]"
    alternatives = _alternatives(habits, letters, r"\p{M}\u00ad\u200c\u200d")
    if habits.ideographic_words:
        run = rf"[{_UNSPACED}]++"
        alternatives.append(rf"(?<=\s){run}(?!\S)|^{run}(?=\s)")
    # Python counts the separators U+001C to U+001F as white space, and Unicode does not.
    alternatives += [_KATAKANA, _FLAG, r"[^\s\x1c-\x1f]"]
    return regex.compile(f"(?:{'|'.join(alternatives)}){_EXTENSION}*+", regex.VERSION1)


def _alternatives(habits, other_letters, marks):
    """Patterns for tokens of several characters, in order of precedence."""
    letter = f"[A-Za-z{other_letters}]"
    inside = rf"[A-Za-z\d_{other_letters}{marks}]"
    stem = rf"[A-Za-z\d{other_letters}]{inside}*+"
    end = f"(?!{inside})"
    after_letter = f"(?<=[A-Za-z{other_letters}{marks}])"
    endings = [] if habits.possessives else ["s"]
    endings += [] if habits.contractions else ["re", "ve", "ll", "d", "m"]
    clitic = f"['’](?i:{'|'.join(endings)}){end}" if endings else "(?!)"
    negation = f"[nN]['’][tT]{end}"

    joints = [
        (habits.word_hyphens, f"{after_letter}-(?={letter})"),
        (habits.mixed_hyphens, rf"{after_letter}-(?=\d)|(?<=\d)-(?={letter})"),
        (habits.number_hyphens, r"(?<=\d)-(?=\d)"),
        (habits.word_slashes, f"{after_letter}/(?={letter})"),
        (habits.number_slashes, r"(?<=\d)/(?=\d)"),
        (habits.ampersands, "(?<=[A-Z])&(?=[A-Z])"),
        (habits.decimals, r"(?<=\d)(?:[.．](?=\d)|,(?=\d{3}(?!\d)))"),
        (habits.times, r"(?<=\d):(?=\d)"),
        (habits.apostrophes, f"(?!{clitic})['’](?={letter})"),
        (habits.domains, rf"\.(?=(?:com|org|gov|net|edu|info|co|io|ly|tv|uk){end})"),
    ]
    word = f"{stem}(?:(?:{'|'.join(joint for on, joint in joints if on) or '(?!)'}){stem})*+"
    abbreviations = "|".join(map(re.escape, habits.abbreviations))
    tokens = [
        (True, r"[A-Za-z]++(?!\S)"),  # most tokens, found without trying the rest
        (habits.urls, f"{_URL.format(other_letters)}|{_EMAIL}"),
        (habits.handles, f"@[A-Za-z0-9_{other_letters}]{inside}*+"),
        (habits.html_entities, r"&(?:[a-z]{2,6}|#\d{1,6});"),
        (habits.hashtags, f"#{stem}"),
        (habits.acronyms, rf"(?:[A-Za-z]\.){{2,8}}{end}|(?:[A-Z]\.){{1,7}}[A-Z]{end}"),
        (habits.initials, rf"[A-HJ-Z]\.(?!\.){end}"),  # "I." ends a sentence
        (bool(abbreviations), rf"(?:{abbreviations})\.(?!\.){end}"),
        (not habits.hours, rf"(?:1[0-2]|[1-9])(?=[ap]m{end})"),
        (habits.apostrophes and not habits.contractions, f"{negation}|[A-Za-z]+?(?={negation})"),
        (habits.apostrophes, f"{clitic}(?!['’])"),
        (habits.currency, rf"[$£€](?=\d){word}"),
        (True, word + (r"(?:(?<=\d)%)?" if habits.percentages else "")),
        (habits.emoticons, f"[:;]-?(?:[()]++|[DPp]{end})|<3{end}"),
        (habits.ellipses, r"\.{2,}+"),
        (habits.dashes, "-{2,}+"),
        (habits.exclamations, "[!?]++"),
        (True, "``|''"),  # the Penn Treebank's quotation marks
    ]
    return [token for on, token in tokens if on]


# What each rule looks for, what nearly is that, and a character of each class.
PIECES = [
    *"aAbIJnNtTsSdDmpP0123 9   ...''--//@#&;:,_+$%!?()<`=~*\"[\0\t\n\x1c\x7f",
    *("http://", "HTTPS://", "www.", "http:/", "a@b.", "com", "co", "info", "uk", "amp", "&#39;"),
    *("U.S", "a.m.", "A.B.C.D.", "St", "Dr.", "vs", "n't", "re", "VE", "ll", "am", "pm", "000"),
    *("a" * 23, "b" * 62, "x.y.z.w.", "10", "12", ":-", "<3", "''", "``", "Bd", "é."),
    *"’£€．ſéİßⅧ٣５\xa0\xad\x85\u3000\u0301\u200c\u200d\ufe0f\ud800北々ひカーﾞ㋐👍🏽©🇺\U000e0067",
]
_SWITCHES = (*_EVIDENCE, "ideographic_words")  # those of crfner 1.0
_CHANCE = random.Random(0)
HABITS = [
    Tokenizer(),
    *(Tokenizer(**dict.fromkeys(_SWITCHES, on), abbreviations=()) for on in (False, True)),
    *(
        Tokenizer(
            **{name: _CHANCE.random() < 0.6 for name in _SWITCHES}, abbreviations=("Bd", "é", "北")
        )
        for _ in range(9)
    ),
]


def assert_same_tokens(tokenizer, texts):
    cut = tokenizer.cut(texts)
    for index, (text, tokens) in enumerate(zip(texts, cut, strict=True)):
        matches = list(token_pattern(tokenizer, text.isascii()).finditer(text))
        assert tokens == [match[0] for match in matches], text
        assert cut.offsets(index) == [match.span() for match in matches], text


@pytest.mark.parametrize("seed", range(len(HABITS)))
def test_awkward_text(seed, count=3000):
    chance = random.Random(seed)
    # Few pieces to a text, so that each meets the others in every order.
    few = (chance.sample(PIECES, chance.randint(2, 7)) for _ in range(count))
    texts = ["".join(chance.choices(own, k=chance.randint(0, 16))) for own in few]
    assert_same_tokens(HABITS[seed % len(HABITS)], texts)


@given(st.lists(st.sampled_from(PIECES) | st.characters()).map("".join), st.sampled_from(HABITS))
def test_any_text(text, tokenizer):
    assert_same_tokens(tokenizer, [text])


def test_characters_from_all_of_unicode(step=251):
    points = [*range(0x250), *range(0x250, sys.maxunicode + 1, step)]
    texts = ["{0} a{0}1 '{0} #{0}-{0} カ{0} \u200d{0}".format(chr(point)) for point in points]
    assert_same_tokens(replace(Tokenizer(), ideographic_words=True), texts)


_INNER_CUTS = {
    "underscores": "(?=_)|(?<=_)",
    "humps": r"(?<=\p{Ll})(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}\p{Ll}{2})",
    "numbered_words": r"(?<=\p{L})(?=\d)|(?<=\d)(?=\p{L})",
}


def inner_pattern(habits):
    """The places within a token where it is cut again."""
    cuts = [cut for name, cut in _INNER_CUTS.items() if not getattr(habits, name)]
    cuts += [rf"(?<=^{prefix})(?=\w\w)" for prefix in habits.prefixes]
    cuts += [rf"(?<=\w)(?={suffix}$)" for suffix in habits.suffixes]
    return regex.compile(rf"(?<=.)(?=[^{_EXTENDER}])(?:{'|'.join(cuts)})", regex.VERSION1)


AFFIXES = {"prefixes": ("a", "ab", "وال"), "suffixes": ("b", "Ab", "에서", "े")}
FINER = [{name: False} for name in _INNER_CUTS] + [{name: own} for name, own in AFFIXES.items()]


@pytest.mark.parametrize("finer", [*FINER, dict.fromkeys(_INNER_CUTS, False) | AFFIXES], ids=str)
def test_cuts_within_tokens(finer):
    pieces = [*"aaabbAAB__11-'#@. éÉжЖǅ٣Ⅷ北カ\u0301\u200d\xad🏽कि\u0947", "وال", "에서", "http://"]
    chance, habits = random.Random(0), Tokenizer(**finer)
    few = (chance.sample(pieces, chance.randint(2, 7)) for _ in range(1500))
    texts = ["".join(chance.choices(own, k=chance.randint(0, 12))) for own in few]
    whole, cut, pattern = Tokenizer().cut(texts), habits.cut(texts), inner_pattern(habits)
    for index, text in enumerate(texts):
        wanted = []
        for start, end in whole.offsets(index):
            found = () if "://" in text[start:end] else pattern.finditer(text[start:end])
            wanted += pairwise([start, *(start + each.start() for each in found), end])
        assert cut.offsets(index) == wanted, text
    assert sum(cut.lengths) > sum(whole.lengths) + 50


def test_cutting_stops_at_the_limit():
    for tokenizer in (Tokenizer(), Tokenizer(humps=False), Tokenizer(by_character=True)):
        texts = ["OnOff a b c d", "", "e"]
        assert tokenizer.cut(texts, 3).tokens() == [tokenizer.split(text)[:3] for text in texts]


@lru_cache
def _foreign_stretch():
    """Stretches free of ideographs, their punctuation and spaces. Only these can hold a run.

    Group 1 matches when the stretch is simply a word or a number, as nearly all in news are.
    """
    native = r"\u4e00-\u9fff\x00-\x20\u3000-\u3029\u3041-\u3096\u30a1-\u30ff"
    foreign = f"[^{native}，：；！？（）“”‘—…·％／～－℃○]"
    digit, plain = "[0-9０-９]", "[0-9A-Za-z０-９Ａ-Ｚａ-ｚ]"
    simple = f"(?<={plain})(?={foreign}){plain}*+(?:(?<={digit})[.．]{digit}++)?(?!{foreign})"
    # Opening with a bare class lets `re` skip quickly to the next stretch.
    return re.compile(f"{foreign}(?:({simple})|{foreign}+|(?<!{plain}))")


@lru_cache
def _run_pattern():
    import regex

    letter = r"[\p{Latin}\p{Greek}\p{Cyrillic}]"
    stem = rf"[{letter}\d][{letter}\d\p{{M}}]*+"
    joint = rf"(?<=\d)(?:[.．](?=\d)|,(?=\d{{3}}(?!\d)))|(?<={letter})['’_](?={letter})"
    run = f"{_URL.format('')}|{_EMAIL}|{stem}(?:(?:{joint}){stem})*+|{_FLAG}|\\S(?={_EXTENSION})"
    return regex.compile(f"(?:{run}){_EXTENSION}*+", regex.VERSION1)


def unbreakable_runs(text):
    done = 0
    for stretch in _foreign_stretch().finditer(text):
        start, end = stretch.span()
        if stretch.lastindex:
            yield start, end
        else:
            # One step back takes in the ideograph to which a leading mark belongs.
            for run in _run_pattern().finditer(text, max(start - 1, done), end):
                first, last = run.span()
                first += text[first].isspace()
                if last - first > 1:
                    yield first, last
        done = end


ANY_PLACE, GOES_ON, OPENS = range(3)
_OWN_WORD = re.compile("[\u2600-\u27bf\U0001f000-\U0001faff]|.[/@]", re.DOTALL)


def places_in(text):
    """No run is cut. Each emoji, link and address is also a word by itself."""
    ends, places, follows_word = dict(unbreakable_runs(text)), [], False
    while (start := len(places)) < len(text):
        unit = text[start : ends.get(start, start + 1)]
        is_word = bool(_OWN_WORD.search(unit))
        places += [OPENS if is_word or follows_word else ANY_PLACE, *[GOES_ON] * (len(unit) - 1)]
        follows_word = is_word
    return places


def assert_same_runs(texts):
    wanted = list(map(places_in, texts))
    for text, places in zip(texts, wanted, strict=True):
        assert word_places([text]).codes.tolist() == places, text
    assert word_places(texts).codes.tolist() == list(chain(*wanted))


def test_runs_in_awkward_text(count=6000):
    chance = random.Random(0)
    few = (chance.sample([*PIECES, *"Ａжλ，‘·○〇"], chance.randint(2, 7)) for _ in range(count))
    assert_same_runs(["".join(chance.choices(own, k=chance.randint(0, 16))) for own in few])


def test_runs_with_characters_from_all_of_unicode(step=251):
    points = [*range(0x250), *range(0x3000, 0x3100), *range(0x250, sys.maxunicode + 1, step)]
    assert_same_runs(["北{0}a{0}'{0}北1.{0}{0}\u0301".format(chr(point)) for point in points])


def test_the_ideographs_that_c_knows_in_advance_are_all_of_one_class():
    unspaced_letter = classes_of("\u3400")  # one that it must ask about
    assert {classes_of(chr(point)) for point in range(0x4E00, 0xA000)} == {unspaced_letter}
