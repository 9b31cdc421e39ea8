"""Splitting raw text the way a training corpus was split.

A tokenizer is a set of switches, one for each habit on which corpora differ. `fit` sets each by
counting the corpus's tokens that show the habit against those that show its opposite. Where the
corpus is raw text, it then splits more finely until nearly every entity is made of whole tokens.
The rules that the switches turn on are in csrc/engine/token_rules.h.
"""

import re
import sys
import unicodedata
from array import array
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, fields, replace
from functools import partial
from itertools import chain, filterfalse, islice
from typing import Any, NamedTuple

from crfner import _engine
from crfner.corpus.cut import Cut
from crfner.corpus.hyphenation import MAX_FORMS, hyphenated_forms, mended_words
from crfner.corpus.sentence import UNSPACED, Sentence, is_by_character
from crfner.lazy import HasNative, cached_property

# Habits show well within this many tokens, so a larger corpus is sampled evenly.
_SAMPLE_TOKENS = 60_000
_SAMPLE_TEXTS, _TRIAL_TEXTS = 20_000, 200
_MAX_ABBREVIATIONS = 200
_MAX_AFFIXES, _LONGEST_AFFIX = 40, 4
ABBREVIATIONS = (
    *("Apt", "Ave", "Blvd", "Co", "Corp", "Dr", "Ft", "Gov", "Hwy", "Inc", "Jr", "Ltd"),
    *("Mr", "Mrs", "Ms", "Mt", "Prof", "Rd", "Sen", "Sr", "St", "vs"),
)
_CLOSING = frozenset(",.;:!?)]。、।،")
_PUNCTUATION = re.compile(r"[,.;:!?()\[\]=#/\"]")
_ATTACHED_SHARE = 0.005  # of all tokens; below it, they may be slips in a text without punctuation

# For each switch: what the corpus shows when it is on, what when it is off, and the share of the
# first that turns it on. A space stands between tokens. The share is low where the second pattern
# also matches text that was written with spaces, as "Houston - Harris County" is. Each pattern
# opens with a literal, which `re` finds at the speed of a string search.
_EVIDENCE = {
    "urls": (r"://\w", r"/(?<=: /) ?/ ?\w", 0.5),
    "handles": (r"@(?<!\w@)\w", r"@ \w", 0.2),
    "hashtags": (r"#[^\W\d]", r"# [^\W\d]", 0.5),
    "html_entities": (r"&(?:amp|lt|gt|quot);", r"& ?(?:amp|lt|gt|quot) ;", 0.5),
    "word_hyphens": (r"-(?<=[^\W\d]-)[^\W\d]", r"-(?<=[^\W\d] -) [^\W\d]", 0.15),
    "mixed_hyphens": (r"-(?<=[^\W\d]-)\d", r"-(?<=[^\W\d] -) \d", 0.15),
    "number_hyphens": (r"-(?<=\d-)\d", r"-(?<=\d -) \d", 0.25),
    "word_slashes": (r"/(?<=[^\W\d]/)[^\W\d]", r"/(?<=[^\W\d] /) [^\W\d]", 0.25),
    "number_slashes": (r"/(?<=\d/)\d", r"/(?<=\d /) \d", 0.25),
    "ampersands": (r"&(?<=[A-Z]&)[A-Z]", r"&(?<= [A-Z] &) [A-Z] ", 0.25),
    "decimals": (r"\.(?<=\d\.)\d", r"\.(?<=\d \.) \d", 0.25),
    "times": (r":(?<=\d:)\d", r":(?<=\d :) \d\d", 0.25),
    "hours": (r"m(?<=\s\d[ap]m)\s", r"m(?<=\s\d [ap]m)\s", 0.15),
    "currency": (r"\$(?<!\S\$)\d", r"\$ \d", 0.5),
    "percentages": (r"%(?<=\d%)\s", r"%(?<=\d %)", 0.5),
    "apostrophes": (
        r"'(?:(?:[st]|re|ve|ll)\s|(?<=\s[cdjln]'))",
        r"' (?:(?:[st]|re|ve|ll)\s|(?<=\s[cdjln] ' )\w)",
        0.5,
    ),
    "possessives": (r"'(?<=\w')s\s", r"'(?<= ')s\s", 0.5),
    "contractions": (r"'(?:(?<=\wn')t|(?<=\w')(?:re|ve|m))\s", r"'(?:(?<= n')t|(?<= ')re)\s", 0.5),
    "acronyms": (r"\.(?<=\s[A-Za-z]\.)[A-Za-z]\.", r"\.(?<=\s[A-Za-z] \.) [A-Za-z] \.", 0.3),
    "initials": (r"\.(?<=\s[A-Z]\.)\s", r"\.(?<=\s[A-Z] \.) [A-Z]", 0.3),
    "domains": (r"\.(?<=\w\.)(?:com|org|gov|net)\b", r"\.(?<=\w \.) (?:com|org|gov)\b", 0.3),
    "ellipses": (r"\.\.+", r"\.(?: \.)+", 0.3),
    "dashes": (r"--+", r"-(?: -)+", 0.3),
    "exclamations": (r"![!?]+", r"!(?: [!?])+", 0.3),
    "emoticons": (r":-?[()]", r": (?:- )?\)", 0.3),
}
_INNER_SWITCHES = ("underscores", "humps", "numbered_words")  # each cuts a word when it is off
# The share of the entities' edges that a finer split must bring within reach. A cut at punctuation
# costs next to nothing, whereas one between letters hides from the model what word it was.
_WORTH_PUNCTUATION, _WORTH_LETTERS = 0.001, 0.005


class Reading(NamedTuple):
    """Texts as sentences of tokens."""

    clean: Cut
    """As they are read."""
    written: Cut
    """The same tokens, in the texts as they were written."""
    owners: Sequence[int]
    """The text that each sentence is from."""


@dataclass(frozen=True)
class Tokenizer(HasNative):
    """Each switch says whether the thing it names is kept as one token.

    A stored model lacks the fields that came after it, so their defaults do nothing.
    """

    by_character: bool = False
    """Every code point but white space is a token, and no other switch applies."""
    urls: bool = True  # and e-mail addresses
    handles: bool = True  # @name
    hashtags: bool = True  # #flood
    html_entities: bool = True  # &amp;
    word_hyphens: bool = True  # low-lying
    mixed_hyphens: bool = True  # I-10, 500-year
    number_hyphens: bool = True  # 555-0100
    word_slashes: bool = False  # and/or
    number_slashes: bool = True  # 8/27
    ampersands: bool = True  # A&M
    decimals: bool = True  # 3.14, 1,000
    times: bool = True  # 10:30
    hours: bool = True  # 9pm
    currency: bool = False  # $5
    percentages: bool = False  # 5%
    apostrophes: bool = True  # O'Brien; if off, every apostrophe is a token
    possessives: bool = False  # Houston's, or else Houston + 's
    contractions: bool = False  # don't, or else do + n't
    acronyms: bool = True  # U.S.
    initials: bool = True  # J.
    domains: bool = True  # weather.gov
    ellipses: bool = True  # ...
    dashes: bool = True  # --
    exclamations: bool = False  # !!?
    emoticons: bool = True  # :)
    ideographic_words: bool = False  # 北京 where spaces set it off; other ideographs stand alone
    abbreviations: tuple[str, ...] = ABBREVIATIONS
    """The words that keep their full stop."""
    underscores: bool = True  # New_York
    humps: bool = True  # PrayForHouston
    numbered_words: bool = True  # Houston2017
    prefixes: tuple[str, ...] = ()
    """Cut from the start of every word, as Arabic's "in" and "and" must be."""
    suffixes: tuple[str, ...] = ()
    """Cut from the end of every word, as Korean's particles must be."""
    elisions: tuple[str, ...] = ()
    """The words that end at their apostrophe, such as the l of l'Orvanie."""
    international_emails: bool = False  # zoë@münchen.example
    any_case: bool = False
    """Whether "st.", "ST.", "j." and "at&t" are kept whole where "St.", "J." and "AT&T" are."""
    by_space: bool = False
    """Only white space splits, and no other switch applies."""
    cleans: bool = False
    """Whether text is read without its marks, and with its broken words mended."""
    hyphenated: tuple[str, ...] = ()
    """The forms that keep their hyphen at the end of a line."""

    @classmethod
    def new(cls, **switches: Any) -> "Tokenizer":
        """For a model that is being made, and so need not answer as an earlier one did."""
        return cls(cleans=True, international_emails=True, any_case=True, **switches)

    @cached_property
    def native(self) -> object:
        mend = partial(mended_words, forms=frozenset(self.hyphenated))
        return _engine.open_tokenizer(self, mend)

    def _cleaned(self, texts: Sequence[str], kind: str) -> list[str]:
        return _with_changes(texts, _engine.clean(self.native, tuple(texts), kind))

    def clean(self, texts: Sequence[str]) -> list[str]:
        """Raw texts as they are to be cut."""
        return self._cleaned(texts, "texts")

    def clean_tokens(self, sentences: Sequence[Sequence[str]]) -> Sequence[Sequence[str]]:
        """Given tokens as they are to be read. Each is cleaned by itself. In a sentence that is a
        string, every character keeps its place."""
        try:
            unusual = [i for i, own in enumerate(sentences) if not "".join(own).isascii()]
        except TypeError:  # a token that is no string is refused later, with a clear message
            return sentences
        if not unusual or not self.cleans:
            return sentences
        listed = (sentences[index] for index in unusual if not isinstance(sentences[index], str))
        words = tuple(filterfalse(str.isascii, set(chain.from_iterable(listed))))
        forms = {words[index]: new for index, new in _engine.clean(self.native, words, "tokens")}
        result = list(sentences)
        for index in unusual:
            if isinstance(own := sentences[index], str):
                result[index] = self._cleaned([own], "characters")[0]
            elif not forms.keys().isdisjoint(own):
                result[index] = tuple(map(forms.get, own, own))
        return result

    def cut(self, texts: Sequence[str], most: int = sys.maxsize) -> Cut:
        """The tokens of each clean text, up to `most`. They cover all but the white space."""
        lengths, edges = _engine.cut(self.native, texts := tuple(texts), most)
        return Cut(texts, array("i", lengths), array("q", edges))

    def read(self, texts: Sequence[str], breaks: object = None, cut: Cut | None = None) -> Reading:
        """Each text is one sentence unless there are `breaks`, a Breaks of text/breaks.py. A `cut`
        of the clean texts stands in for the tokenizer's own."""
        changes, *arrays = _engine.split(self.native, breaks, tuple(texts), cut)
        owners, lengths, edges, written = map(array, "iiqq", arrays)
        clean = _with_changes(texts, changes)
        return Reading(
            Cut(tuple(map(clean.__getitem__, owners)), lengths, edges),
            Cut(tuple(map(texts.__getitem__, owners)), lengths, written),
            owners,
        )

    def offsets(self, text: str) -> list[tuple[int, int]]:
        """Where the tokens start and end in the text as it was written."""
        return self.read([text]).written.offsets(0)

    def characters(self, text: str) -> str:
        """Those that are read, less the white space."""
        return "".join(self.clean([text])[0].split())

    def split(self, text: str) -> list[str]:
        """The tokens as they are read."""
        if self.by_character:
            return list(self.characters(text))
        return self.read([text]).clean.tokens()[0]

    @classmethod
    def fit(cls, sentences: Iterable[Sentence]) -> "Tokenizer":
        """Learn a corpus's habits. Those of which it shows nothing keep their defaults."""
        corpus = list(sentences)
        step = 1 + sum(len(sentence.tokens) for sentence in corpus) // _SAMPLE_TOKENS
        sample = corpus[::step]
        counts = Counter(chain.from_iterable(sentence.tokens for sentence in sample))
        if not counts:
            return cls.new()
        if is_by_character(sample):
            return cls.new(by_character=True)

        text = without_marks("\n" + "\n".join(map(_show_splits, sample)) + "\n")
        # The punctuation inside a link says nothing about the punctuation between words.
        text = re.sub(r"://\w\S*", "://x", text)
        switches: dict[str, Any] = {}
        for name, (whole, apart, share) in _EVIDENCE.items():
            on, off = len(re.findall(whole, text)), len(re.findall(apart, text))
            if on or off > (share < 0.5) * 2:  # one or two spaced dashes prove nothing
                switches[name] = on >= share * (on + off)
        switches["ideographic_words"] = counts.total() < 20 * sum(
            n for token, n in counts.items() if len(token) > 1 and "\u3040" <= token[0] <= "\u9fff"
        )
        habits = cls.new(
            abbreviations=_abbreviations(text),
            elisions=_elisions(text, raw=any(sentence.has_text for sentence in sample)),
            hyphenated=hyphenated_forms(text, split=not switches.get("word_hyphens", True)),
            **switches,
        )
        raw = [s for s in corpus if s.spans and s.has_text][:_SAMPLE_TEXTS]
        if _splits_only_at_spaces(habits, Counter(text.split())):
            spaced = replace(habits, by_space=True)
            if not any(_missed_edges(spaced, raw)):
                return spaced
        return _reaching(habits, raw)

    def to_json(self) -> dict[str, Any]:
        if self.by_character:
            return {"by_character": True} | ({"cleans": True} if self.cleans else {})
        stored = {k: list(v) if isinstance(v, tuple) else v for k, v in asdict(self).items()}
        # Left out while they do nothing, so that caches which are named after this stay valid.
        later = ["prefixes", "suffixes", "elisions", "hyphenated"]
        later += ["international_emails", "by_space", "cleans", "any_case"]
        unused = {name for name in _INNER_SWITCHES if stored[name]}
        unused |= {name for name in later if not stored[name]}
        return {name: value for name, value in stored.items() if name not in unused}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Tokenizer":
        switches = dict(stored)
        defaults = {field.name: field.default for field in fields(cls)}
        for name, value in stored.items():
            if isinstance(defaults.get(name), tuple):
                forms = name == "hyphenated"
                if (
                    not isinstance(value, list | tuple)
                    or len(value) > (MAX_FORMS if forms else _MAX_ABBREVIATIONS)
                    or not all(isinstance(w, str) and (forms or _is_letters(w)) for w in value)
                ):
                    raise ValueError(f"the tokenizer's {name} are not a short list of words")
                switches[name] = tuple(value)
            elif name not in defaults or not isinstance(value, bool):
                raise ValueError(f"the tokenizer has no switch {name} = {value!r}")
        return cls(**switches)


def _with_changes(texts: Sequence[str], changes: Iterable[tuple[int, str]]) -> list[str]:
    result = list(texts)
    for index, text in changes:
        result[index] = text
    return result


def without_marks(text: str) -> str:
    """In its plain form, but with no broken word mended."""
    return Tokenizer.new()._cleaned([text], "tokens")[0]


def _is_letters(text: str) -> bool:
    """As `isalpha`, but with the marks that many scripts write their vowels with."""
    return bool(text) and all(unicodedata.category(character)[0] in "LM" for character in text)


def _show_splits(sentence: Sentence) -> str:
    """The tokens, with a space wherever a tokenizer may have cut and a tab where it did not."""
    if sentence.text is None or not sentence.offsets:
        return " ".join(sentence.tokens)
    parts, previous_end = [], -1
    for token, (start, end) in zip(sentence.tokens, sentence.offsets, strict=True):
        parts += [" " if start == previous_end else "\t", token]
        previous_end = end
    return "".join(parts)


def _abbreviations(text: str) -> tuple[str, ...]:
    """Words mostly seen with their full stop attached, and common ones that the corpus lacks."""
    backwards = text[::-1]  # so that these patterns too open with a literal

    def words_before(stop: str) -> Counter[str]:
        found = re.findall(stop + r"([A-Za-z]{2,8})\s", backwards)
        return Counter(word[::-1] for word in found)

    whole, apart = words_before(r"\.(?<=\s\.)"), words_before(r"\.(?<=[ \t]\.) ")
    words = [word for word, count in whole.most_common() if count > apart[word]]
    if sum(whole[word] - apart[word] for word in ABBREVIATIONS) >= 0:
        words = [word for word in ABBREVIATIONS if not whole[word] and not apart[word]] + words
    return tuple(sorted(words[:_MAX_ABBREVIATIONS]))


def _elisions(text: str, raw: bool) -> tuple[str, ...]:
    """Words that are mostly cut after their apostrophe. Raw text is cut only where an entity
    starts, so there one cut is enough."""
    backwards = text[::-1]

    def words_before(apostrophe: str) -> Counter[str]:
        found = re.findall(apostrophe + r"([^\W\d_]{1,10})\s", backwards)
        return Counter(word[::-1] for word in found)

    apart, whole = words_before(r"'(?<=\w ')"), words_before(r"'(?<=\w')")
    if not raw and 2 * apart.total() < whole.total():  # only the odd plural, as in "the boys' room"
        return ()
    # Elision drops a vowel, so what is left is not one. O'Brien must not follow o' clock.
    words = [w for w, n in apart.most_common() if raw or n > whole[w]]
    words = [word for word in words if word.lower() not in "aeiou"]
    cases = (case(word) for word in words for case in (str.lower, str.capitalize, str.upper))
    kept = dict.fromkeys(w for w in cases if _is_letters(w) and (raw or apart[w] >= whole[w]))
    return tuple(sorted(islice(kept, _MAX_ABBREVIATIONS)))


def _splits_only_at_spaces(habits: Tokenizer, counts: Counter[str]) -> bool:
    """Whether tokens often hold punctuation that would be split off, as "Street," and "[INFO]" do,
    while those marks hardly ever stand alone."""
    alone = sum(n for token, n in counts.items() if token in _CLOSING)
    mixed = [t for t in counts if len(t) > 1 and _PUNCTUATION.search(t) and not UNSPACED.search(t)]
    pieces = zip(mixed, habits.cut(mixed).lengths, strict=True)
    attached = sum(counts[token] for token, length in pieces if length > 1)
    return attached > max(1, 5 * alone, _ATTACHED_SHARE * counts.total())


def _missed_edges(
    tokenizer: Tokenizer, sentences: Iterable[Sentence]
) -> Iterator[tuple[Sentence, str, str]]:
    """Each edge of an entity inside a token: its sentence, and that token's prefix or suffix."""
    for sentence in sentences:
        text, own = sentence.located
        offsets = tokenizer.offsets(text)
        for first, last, _ in sentence.spans:
            for edge, opening in ((own[first][0], True), (own[last - 1][1], False)):
                start, end = offsets[bisect_left(offsets, (edge,)) - 1] if offsets else (0, 0)
                if start < edge < end:
                    yield sentence, text[start:edge] * opening, text[edge:end] * (not opening)


def _common_affixes(affixes: Iterable[str], edges: int) -> tuple[str, ...]:
    counts = Counter(
        affix for affix in affixes if _is_letters(affix) and len(affix) <= _LONGEST_AFFIX
    )
    common = counts.most_common(_MAX_AFFIXES)
    return tuple(sorted(affix for affix, n in common if n >= max(2, _WORTH_PUNCTUATION * edges)))


def _reaching(tokenizer: Tokenizer, sentences: list[Sentence]) -> Tokenizer:
    """The tokenizer with each finer split that is worth it, the most useful first."""
    edges = 2 * sum(len(sentence.spans) for sentence in sentences)
    while missed := list(_missed_edges(tokenizer, sentences)):
        owners, prefixes, suffixes = zip(*missed, strict=True)
        sentences = list({id(sentence): sentence for sentence in owners}.values())
        changes: list[dict[str, Any]] = [{name: False} for name in (*_EVIDENCE, *_INNER_SWITCHES)]
        changes.append({"abbreviations": ()})
        for name, found in (("prefixes", prefixes), ("suffixes", suffixes)):
            changes.append({name: getattr(tokenizer, name) or _common_affixes(found, edges)})
        trials, gains = sentences[:: 1 + len(sentences) // _TRIAL_TEXTS], {}
        before = len(list(_missed_edges(tokenizer, trials)))
        for change in changes:
            if (finer := replace(tokenizer, **change)) != tokenizer:
                reached = len(missed) * (1 - len(list(_missed_edges(finer, trials))) / before)
                at_punctuation = change.keys() & {*_EVIDENCE, "abbreviations", "underscores"}
                if reached >= edges * (_WORTH_PUNCTUATION if at_punctuation else _WORTH_LETTERS):
                    gains[finer] = bool(at_punctuation), reached
        if not gains:
            break
        tokenizer = max(gains, key=gains.__getitem__)
    return tokenizer
