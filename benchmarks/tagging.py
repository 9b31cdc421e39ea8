"""The tables of tagging and segmenting new text from Python, and of `crfner tag`."""

import filecmp
from collections.abc import Iterator
from functools import partial
from itertools import accumulate, pairwise

import taggers
from harness import in_rounds, isolated, median_of, times_as_fast, whole_command
from plan import CRFNER, Plan
from recipes import sentences_of

import crfner
from crfner.datasets import dataset_files
from crfner.reporting.tables import Table, number, percent
from crfner.scoring.counts import count

_ROUNDS = 5
_STREAM, _SINGLY = 30_000, 2_000  # texts
_MODELS = {"default": "default", "vectors": "vectors", "baseline harvey": None}


def tagging(plan: Plan) -> Iterator[Table]:
    peer = plan.scratch / "tutorial.crfsuite"
    isolated(taggers.train_tutorial, peer, plan.limit)
    models = {name: plan.model("harvey", features) for name, features in _MODELS.items()}
    tweets = plan.unlabelled("tweets", _STREAM)
    split = [" ".join(own) for own in crfner.load(models["default"]).tokenizer.cut(tweets)]
    test = [" ".join(each.tokens) for each in sentences_of("harvey", "test", plan.limit)]
    few = tweets[:_SINGLY]
    jobs = [  # the README's cell, the text, the peer's tokens, and what each of our calls gets
        ("test", "HarveyNER test", test, {"predict": test}),
        ("stream", f"{len(tweets):,} tweets", split, {"predict": split, "extract_many": tweets}),
        ("single", f"{len(few):,} tweets, one a call", split[:_SINGLY], {"extract": few}),
    ]
    rows = []
    for cell, text, lines, calls in jobs:
        sides = {"peer": partial(isolated, taggers.tutorial_tagging, peer, lines)} | {
            (call, name): partial(isolated, taggers.crfner_tagging, model, call, given)
            for call, given in calls.items()
            for name, model in models.items()
        }
        runs = in_rounds(plan.repeats or _ROUNDS, sides)
        theirs, tokens = runs.pop("peer"), sum(len(line.split()) for line in lines)
        for (call, name), own in runs.items():
            ratio = times_as_fast(own, theirs)
            if _MODELS[name]:
                plan.headlines.setdefault(f"{cell}-{name}", f"{ratio:.1f}")
            rates = [number(tokens / median_of(side), ",.0f") for side in (theirs, own)]
            loading = number(median_of(own, "loading"))
            rows.append([text, call, name, *rates, number(ratio, ".1f"), loading])
        header = ["text", "call", "model", "the tutorial recipe", "crfner", "times as fast"]
        note = (
            "Tokens a second on one thread, from a freshly loaded model. The recipe always starts "
            "from tokens and ends at tags; extract and extract_many also split the raw text and "
            "give offsets and confidences."
        )
        yield Table("Tagging new text", [*header, "loading, s"], rows, note, text_columns=3)


def command(plan: Plan) -> Iterator[Table]:
    lines, folder = plan.unlabelled("tweets"), plan.scratch
    model, files = folder / "command.crfner", dataset_files("harvey")
    # An earlier crfner cannot read a later one's file, so the earliest trains the model for all.
    training = [*CRFNER, "train", files["train"], "--dev", files["dev"], "-o", model]
    whole_command(training, folder / "out", plan.released)
    tokens = sum(crfner.load(model).tokenizer.cut(lines).lengths)
    # Backwards, the text has new words.
    for name, own in {"all": lines, "twice": lines + [line[::-1] for line in lines]}.items():
        (folder / f"{name}.txt").write_text("".join(f"{line}\n" for line in own), "utf-8")
    (folder / "one.txt").write_text(f"{lines[0]}\n", "utf-8")

    def tag(text: str, jobs: int | None) -> partial:
        options, checkout = (["--jobs", jobs], None) if jobs else ([], plan.released)
        words = [*CRFNER, "tag", model, folder / f"{text}.txt", *options]
        return partial(whole_command, words, folder / f"{text}-{jobs}.jsonl", checkout)

    names = {None: "the earlier release"} if plan.released else {}
    names |= {1: "--jobs 1", 2: "--jobs 2"}
    sides = {(text, jobs): tag(text, jobs) for jobs in names for text in ("all", "one")}
    runs = in_rounds(plan.repeats or 3, sides)
    if not filecmp.cmp(folder / "all-1.jsonl", folder / "all-2.jsonl", shallow=False):
        raise RuntimeError("the output depends on --jobs")
    first, rows = runs["all", next(iter(names))], []
    for jobs, name in names.items():
        own = runs["all", jobs]
        rows.append(
            [
                name,
                number(tokens / median_of(own), ",.0f"),
                number(times_as_fast(own, first), ".1f"),
                number(median_of(own, "megabytes"), ".0f"),
                number(tag("twice", jobs)()["megabytes"], ".0f") if jobs else None,
                number(median_of(runs["one", jobs])),
            ]
        )
    header = ["crfner tag", "tokens a second", "times as fast", "peak MB", "MB for twice the text"]
    note = f"{len(lines):,} raw tweets to JSON Lines with the default model, start-up included."
    yield Table("The command", [*header, "seconds for one line"], rows, note)


def _word_f1(gold: list[crfner.Sentence], lengths: list[list[int]]) -> float:
    found = [
        [crfner.Span(start, end, "WORD") for start, end in pairwise(accumulate(own, initial=0))]
        for own in lengths
    ]
    return count(gold, found).micro.f1


def segmenting(plan: Plan) -> Iterator[Table]:
    gold, model, rows = sentences_of("pku", "test", plan.limit), plan.model("pku"), []
    news, posts = ["".join(each.tokens) for each in gold], plan.unlabelled("weibo", _STREAM)
    for cell, text, lines in (("news", "PKU test", news), ("posts", "Weibo posts", posts)):
        names = "jieba", "rjieba", "crfner"
        sides = {name: partial(isolated, taggers.segmenting, name, model, lines) for name in names}
        runs, size = in_rounds(plan.repeats or _ROUNDS, sides), sum(map(len, lines))
        fastest = min(runs["jieba"], runs["rjieba"], key=median_of)
        plan.headlines[cell] = f"{times_as_fast(runs['crfner'], fastest):.1f}"
        for name, own in runs.items():
            speed = number(size / median_of(own), ",.0f"), number(times_as_fast(own, fastest))
            f1 = percent(_word_f1(gold, own[0]["lengths"]), ".1f") if lines is news else None
            rows.append([f"{text}, {size:,} characters", name, *speed, f1])
    header = ["text", "segmenter", "characters a second", "times the faster peer", "word F1"]
    note = (
        "Raw lines to lists of words on one thread, from a freshly loaded model. crfner was "
        "trained on text in PKU's standard; the peers' dictionary follows another."
    )
    yield Table("Segmenting new text", header, rows, note, text_columns=2)
