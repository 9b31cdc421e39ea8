"""The table of time and memory with many entity types, on real tweets with invented entities."""

import random
from collections.abc import Iterator
from itertools import cycle
from pathlib import Path

from harness import isolated, whole_command
from plan import CRFNER, Plan
from trainers import online_run

from crfner.reporting.tables import Table, number

_TOKENS, _MOST_TYPES = 1_000_000, 66
_SIZES = [(_TOKENS, 4), (_TOKENS // 10, 18), (_TOKENS, 18), (_TOKENS, _MOST_TYPES)]
_RELEASED_EPOCHS = 3
_SYLLABLES = [first + second for first in "bcdfghklmnprstvz" for second in "aeiou"]


def _name(number: int) -> str:
    digits = [_SYLLABLES[number % len(_SYLLABLES)]]
    while number := number // len(_SYLLABLES):
        digits.append(_SYLLABLES[number % len(_SYLLABLES)])
    return "Z" + "".join(reversed(digits))


def write_corpus(path: Path, tweets: list[str], tokens: int, types: int) -> None:
    """Some types are much commoner than others, and each has its own long tail of names."""
    chance, shares = random.Random(1), [rank**-0.7 for rank in range(1, types + 1)]
    with path.open("w", encoding="utf-8") as stream:
        for tweet in cycle(tweets):
            parts = [[f"{token}\tO\n"] for token in tweet.split()]
            for kind in chance.choices(range(types), shares, k=chance.choice([0, 1, 1, 2])):
                entity = [
                    f"{_name(int(chance.paretovariate(0.25)) % 200_000 * types + kind)}"
                    f"\t{place}-T{kind}\n"
                    for place in "BII"[: chance.choice([1, 1, 2, 2, 3])]
                ]
                parts.insert(chance.randrange(len(parts) + 1), entity)
            stream.writelines([*(line for part in parts for line in part), "\n"])
            if (tokens := tokens - sum(map(len, parts))) <= 0:
                return


def types(plan: Plan) -> Iterator[Table]:
    tweets, rows = plan.unlabelled("tweets"), []
    corpus, model, text = (plan.scratch / name for name in ("types.conll", "types.crfner", "t.txt"))
    text.write_text("".join(f"{line}\n" for line in plan.unlabelled("tweets", 30_000)), "utf-8")
    tag = [*CRFNER, "tag", model, text]
    for tokens, count in _SIZES[-1:] if plan.limit else _SIZES:
        write_corpus(corpus, tweets, 10 * plan.limit if plan.limit else tokens, count)
        sides = {"crfner": (None, None)}
        if plan.released and tokens == _TOKENS:
            sides["the earlier release"] = _RELEASED_EPOCHS, plan.released
        for name, (epochs, checkout) in sides.items():
            run = isolated(online_run, corpus, model, epochs, checkout=checkout)
            tagging = whole_command(
                tag + ["--jobs", 1] * (not checkout), plan.scratch / "out", checkout
            )
            seconds = None if checkout else number(run["seconds"], ".1f")
            memory = [number(side["megabytes"], ",.0f") for side in (run, tagging)]
            rows.append([name, f"{tokens:,}", count, number(run["epoch"]), seconds, *memory])
        header = ["version", "tokens", "types", "seconds an epoch", "seconds in all"]
        note = (
            "One thread, one run. An epoch is the mean of the second and the third. "
            "Memory is the whole process's."
        )
        yield Table("Many types", [*header, "MB to train", "MB to tag"], rows, note)
