"""The engine's sentence breaks against the same rules in plain Python."""

import random
import re
from itertools import accumulate, pairwise, product
from string import ascii_lowercase

import pytest

from crfner.corpus.tokenizer import ABBREVIATIONS, Tokenizer
from crfner.text.breaks import Breaks

LINE_END = re.compile("\r\n|[\n\r\v\x85\u2028]|([\f\u2029])")  # group 1 ends a paragraph by itself
STOPS = {*".!?。！？؟।።", "...", "…"}
CLOSERS = {*"\"')]”’」』）", "''"}
ABBREVIATED = {*map(str.lower, ABBREVIATIONS), *ascii_lowercase}


def ends_sentence(tokens, gap, any_case):
    """Not after St or J with its full stop, nor before a number, nor before a small letter unless
    the text has no capitals there."""
    last, first = gap - 1 - (gap > 1 and tokens[gap - 1] in CLOSERS), tokens[gap]
    if tokens[last] not in STOPS or first in STOPS | CLOSERS:
        return False
    before = tokens[last - 1] if last else ""
    abbreviated = len(before) <= 3 and before.istitle()
    goes_on = small = first[:1].islower()
    if any_case:
        goes_on = small and not "".join(tokens[max(0, gap - 12) : gap + 12]).islower()
        abbreviated |= (before.isupper() or small) and before.lower() in ABBREVIATED
    return tokens[last] != "." or not (abbreviated or goes_on or first[:1].isdigit())


def paragraphs(text, offsets):
    """For each, where each of its lines starts, and then where it ends."""
    lines = [0]
    for gap, ((before, _), (start, _)) in enumerate(pairwise(offsets), 1):
        if ends := LINE_END.findall(text, before, start):  # a broken word holds one too
            lines.append(gap)
            if len(ends) > 1 or ends[0]:
                yield lines
                lines = [gap]
    yield [*lines, len(offsets)]


def meant_line_ends(lines, offsets):
    """Text is wrapped if most lines end only because the next token would not have fitted."""
    ends = lines[1:-1]
    width = max(offsets[last - 1][1] - offsets[first][0] for first, last in pairwise(lines))
    short = [
        last
        for first, last in pairwise(lines[:-1])
        if last - first < 3 or offsets[last][1] - offsets[first][0] <= 0.8 * width
    ]
    return short if width <= 120 and 3 * len(short) <= len(ends) else ends


def breaks_in(breaks, tokens, text, offsets):
    gaps = range(1, len(tokens)) if breaks.stops else ()
    found = {gap for gap in gaps if ends_sentence(tokens, gap, breaks.any_case)}
    for lines in paragraphs(text, offsets) if offsets else ():
        found.update(lines[:1], meant_line_ends(lines, offsets) if breaks.lines else ())
    return found - {0}


WORDS = ["rain", "fell", "Then", "St", "st", "ST", "J", "j", "Blvd", "Éa", "ǅa", "é", "É", "Aa1"]
WORDS += ["7", "²", "٣", "北", "A-B", "\u212a", "ª", "ⓐ", *"....", *sorted(STOPS | CLOSERS)]
LINE_ENDS = ["\n", "\n", "\r\n", "\r", "\v", "\x85", "\u2028", " \n ", "\n\n", "\f", "\u2029"]


def awkward_text(chance):
    """Wrapped at some width, with now and then a short line or a broken word."""
    words, width = [".", "rain", *chance.sample(WORDS, 5)], chance.choice([12, 30, 119, 500])
    ends, lines = chance.sample(LINE_ENDS, 2), [""]
    for word in chance.choices(words, k=chance.randrange(100)):
        if len(lines[-1] + word) > width or chance.random() < 0.02:
            lines[-1] += chance.choices([*ends, " wa-\n"], [8, 1, 1])[0]
            lines.append("")
        lines[-1] += word + " " * (chance.random() < 0.9)
    return chance.choice([str, str, str.lower, str.upper])("".join(lines))


@pytest.mark.parametrize("switches", list(product([False, True], repeat=3)), ids=str)
def test_awkward_text(switches):
    breaks, chance, tokenizer = Breaks(*switches), random.Random(str(switches)), Tokenizer.new()
    for text in (awkward_text(chance) for _ in range(250)):
        clean, written, _ = tokenizer.read([text])
        tokens, read = clean.tokens()[0], (clean.texts[0], clean.offsets(0))
        wanted = breaks_in(breaks, tokens, *read)
        assert breaks.find(tokens, *read) == sorted(wanted), text
        if len(re.findall("[\n\r]", text)) != len(re.findall("[\n\r]", read[0])):
            # Mending a word joins two lines, which hides that the text was wrapped.
            wanted &= breaks_in(breaks, tokens, text, written.offsets(0))
        ends = accumulate(tokenizer.read([text], breaks).clean.lengths)
        assert list(ends) == [*sorted(wanted), len(tokens)], text
