"""The table of segmenting new text."""

from collections.abc import Iterator
from functools import partial
from itertools import accumulate, pairwise

import taggers
from harness import in_rounds, isolated, median_of, times_as_fast
from plan import Plan
from recipes import sentences_of
from tagging import COSTS, ROUNDS, STREAM, costs

import crfner
from crfner.reporting.tables import Table, number, percent
from crfner.scoring.counts import count


def _word_f1(gold: list[crfner.Sentence], lengths: list[list[int]]) -> float:
    found = [
        [crfner.Span(start, end, "WORD") for start, end in pairwise(accumulate(own, initial=0))]
        for own in lengths
    ]
    return count(gold, found).micro.f1


def segmenting(plan: Plan) -> Iterator[Table]:
    gold, model, rows = sentences_of("pku", "test", plan.limit), plan.model("pku"), []
    news, posts = ["".join(each.tokens) for each in gold], plan.unlabelled("weibo", STREAM)
    for cell, text, lines in (("news", "PKU test", news), ("posts", "Weibo posts", posts)):
        names = "jieba", "rjieba", "crfner"
        sides = {name: partial(isolated, taggers.segmenting, name, model, lines) for name in names}
        runs, size = in_rounds(plan.repeats or ROUNDS, sides), sum(map(len, lines))
        fastest = min(runs["jieba"], runs["rjieba"], key=median_of)
        plan.headlines[cell] = f"{times_as_fast(runs['crfner'], fastest):.1f}"
        for name, own in runs.items():
            ratios = [number(times_as_fast(own, fastest, of)) for of in ("seconds", "with loading")]
            f1 = percent(_word_f1(gold, own[0]["lengths"]), ".1f") if lines is news else None
            rate = number(size / median_of(own), ",.0f")
            rows.append([f"{text}, {size:,} characters", name, rate, *ratios, *costs(own), f1])
    header = ["text", "segmenter", "characters a second", "times the faster peer", "with loading"]
    header += [*COSTS, "word F1"]
    note = (
        "Raw lines to lists of words on one thread, from a freshly loaded model. crfner was "
        "trained on text in PKU's standard; the peers' dictionary follows another."
    )
    yield Table("Segmenting new text", header, rows, note, text_columns=2)
