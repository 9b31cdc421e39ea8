"""The tables of tagging new text from Python."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import taggers
from harness import Figures, in_rounds, isolated, median_of, times_as_fast
from plan import Plan, evenly
from recipes import sentences_of
from same_features import check_same

import crfner
from crfner.reporting.tables import Cell, Table, number

ROUNDS, STREAM = 5, 30_000
COSTS = ["loading, s", "peak MB"]
_SINGLY, _CHECKED = 2_000, 500  # texts
_SLOW_ROUNDS, _SPACY_SAMPLES = 3, {"extract_many": 2_000, "extract": 500}
_MODELS = {"default": "default", "vectors": "vectors", "baseline harvey": None}
_IN_README = ("default", "vectors")
# A side is named by its tagger and its call.
Side = tuple[str, str]
Runs = dict[Side, list[Figures]]
_RECIPE = "the tutorial recipe", "tag"
_SAME = "python-crfsuite", "features in Python, then tag"
_READY = "python-crfsuite", "tag, from ready-made attributes"
_SPACY = {"extract_many": ("spaCy", "nlp.pipe"), "extract": ("spaCy", "nlp")}
_THREADED = "extract_many, n_jobs=2"


class _Text(NamedTuple):
    cell: str
    """In the README."""
    title: str
    split: list[str]
    """Tokens with spaces between them."""
    calls: dict[str, list[str]]
    """What each of crfner's calls gets."""

    @property
    def tokens(self) -> int:
        return _count(self.split)


def _count(split: Sequence[str]) -> int:
    return sum(len(line.split()) for line in split)


def costs(runs: Sequence[Figures]) -> list[Cell]:
    """The cells under COSTS."""
    return [number(median_of(runs, "loading"), ".3f"), number(median_of(runs, "megabytes"), ".0f")]


def _crfsuite_model(plan: Plan, same_features: bool) -> Path:
    path = plan.scratch / f"{'same-features' if same_features else 'tutorial'}.crfsuite"
    if not path.exists():
        isolated(taggers.train_crfsuite, path, same_features)
    return path


def _spacy(text: _Text, call: str) -> Figures:
    """It tags a sample, and its time is scaled to the tokens of the whole text."""
    raw, split = (evenly(own, _SPACY_SAMPLES[call]) for own in (text.calls[call], text.split))
    figures = isolated(taggers.spacy_tagging, call == "extract", raw)
    seconds = figures["seconds"] * text.tokens / _count(split)
    return figures | {"seconds": seconds, "with loading": figures["loading"] + seconds}


def _measure(plan: Plan, text: _Text, models: dict[str, Path]) -> Runs:
    tutorial, same = _crfsuite_model(plan, False), _crfsuite_model(plan, True)
    sides: dict[Side, Callable[[], Figures]] = {}
    sides[_RECIPE] = partial(isolated, taggers.tutorial_tagging, tutorial, text.split)
    slow: dict[Side, Callable[[], Figures]] = {}
    for call, given in text.calls.items():
        for name, model in models.items():
            sides[name, call] = partial(isolated, taggers.crfner_tagging, model, call, given)
            if call == "extract_many" and name in _IN_README:
                sides[name, _THREADED] = partial(sides[name, call], 2)
        if call == "predict":
            slow[_SAME] = partial(isolated, taggers.same_features_tagging, same, given)
        else:
            slow[_SPACY[call]] = partial(_spacy, text, call)
    fewer = dict.fromkeys(slow, plan.repeats or _SLOW_ROUNDS)
    runs = in_rounds(plan.repeats or ROUNDS, sides | slow, fewer)
    if _SAME in runs:
        runs[_READY] = [
            run | {"seconds": run["ready"], "with loading": run["loading"] + run["ready"]}
            for run in runs[_SAME]
        ]
    return runs


def _ratios(own: list[Figures], peer: list[Figures], call: str) -> list[Cell]:
    """Without loading and, for a batch, with it."""
    whole = None if call == "extract" else times_as_fast(own, peer, "with loading")
    return [number(times_as_fast(own, peer), ".1f"), number(whole, ".1f")]


def _against_the_recipe(plan: Plan, measured: list[tuple[_Text, Runs]]) -> Table:
    rows: list[list[Cell]] = []
    for text, runs in measured:
        recipe = runs[_RECIPE]
        rate = number(text.tokens / median_of(recipe), ",.0f")
        rows.append([text.title, *_RECIPE, rate, None, None, None, *costs(recipe)])
        for call in text.calls:
            for name in _MODELS:
                own = runs[name, call]
                if name in _IN_README:
                    ratio = times_as_fast(own, recipe)
                    plan.headlines.setdefault(f"{text.cell}-{name}", f"{ratio:.1f}")
                share = None if name == "default" else times_as_fast(own, runs["default", call])
                speed = number(text.tokens / median_of(own), ",.0f"), *_ratios(own, recipe, call)
                rows.append([text.title, name, call, *speed, number(share), *costs(own)])
    header = ["text", "model", "call", "tokens a second", "times the recipe", "with loading"]
    note = (
        "One thread, from a freshly loaded model. The recipe always starts from tokens and ends at "
        "tags; extract and extract_many also split the raw text and give offsets and confidences."
    )
    header += ["share of default's speed", *COSTS]
    return Table("Tagging new text", header, rows, note, text_columns=3)


def _against_other_tools(plan: Plan, measured: list[tuple[_Text, Runs]]) -> Table:
    rows: list[list[Cell]] = []
    for text, runs in measured:
        for call in text.calls:
            for side in (_SAME, _READY) if call == "predict" else (_SPACY[call],):
                peer = runs[side]
                ratios = [c for name in _IN_README for c in _ratios(runs[name, call], peer, call)]
                rate = number(text.tokens / median_of(peer), ",.0f")
                rows.append([text.title, *side, call, rate, *costs(peer), *ratios])
                for name in _IN_README if call in _SPACY else ():
                    ratio = times_as_fast(runs[name, call], peer)
                    plan.headlines[f"spacy-{text.cell}-{name}"] = f"{ratio:.0f}"
    header = ["text", "peer", "its work", "crfner's call", "its tokens a second"]
    header += [f"its {name}" for name in COSTS]
    header += ["default, times as fast", "with loading", "vectors, times as fast", "with loading"]
    note = (
        "python-crfsuite has the features of crfner's default model. Its second row leaves out the "
        "time to make them, which crfner's always includes. spaCy is the entity recogniser of "
        "en_core_web_sm alone, on an even sample of {extract_many:,} raw tweets in a batch or "
        "{extract:,} singly, and its time is scaled to the whole text."
    ).format_map(_SPACY_SAMPLES)
    return Table("Against other tools", header, rows, note, text_columns=4)


def _two_threads(plan: Plan, text: _Text, runs: Runs) -> Table:
    rows: list[list[Cell]] = []
    for name in _IN_README:
        one, two = runs[name, "extract_many"], runs[name, _THREADED]
        ratio = times_as_fast(two, one, "wall")
        plan.headlines[f"threads-{name}"] = f"{ratio:.1f}"
        rates = [number(text.tokens / median_of(own, "wall"), ",.0f") for own in (one, two)]
        rows.append([name, *rates, number(ratio), *costs(two)])
    header = ["model", "n_jobs=1", "n_jobs=2", "times as fast", *COSTS]
    note = (
        f"Tokens a second of wall time for extract_many on {text.title}, from a freshly loaded "
        "model. Memory is with two threads."
    )
    return Table("Two threads", header, rows, note)


def tagging(plan: Plan) -> Iterator[Table]:
    models = {name: plan.model("harvey", features) for name, features in _MODELS.items()}
    default, tweets = crfner.load(models["default"]), plan.unlabelled("tweets", STREAM)
    split = [" ".join(default.tokenizer.split(tweet)) for tweet in tweets]
    test = [" ".join(each.tokens) for each in sentences_of("harvey", "test", plan.limit)]
    check_same(default.attributes, [line.split() for line in evenly(test + split, _CHECKED)])
    few, calls = tweets[:_SINGLY], {"predict": split, "extract_many": tweets}
    texts = [
        _Text("test", "HarveyNER test", test, {"predict": test}),
        _Text("stream", f"{len(tweets):,} tweets", split, calls),
        _Text("single", f"{len(few):,} tweets, one a call", split[:_SINGLY], {"extract": few}),
    ]
    measured = []
    for text in texts:
        measured.append((text, _measure(plan, text, models)))
        yield _against_the_recipe(plan, measured)
        yield _against_other_tools(plan, measured)
        if "extract_many" in text.calls:
            yield _two_threads(plan, *measured[-1])
