"""What is worth trying after a baseline, each with the command that tries it."""

import os
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import click

from crfner.experiments.baselines import Baseline
from crfner.experiments.scored import Suggestion
from crfner.model.tasks import WordTask

_TYPED = "crfner.typed_options"


class RepeatableCommand(click.Command):
    """A command that keeps its options as they were typed, before any callback has read them."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        values, _, given = self.make_parser(ctx).parse_args(list(args))
        typed = ctx.meta[_TYPED] = {}
        for option in given:
            if isinstance(option, click.Option):
                value = values[option.name or ""]
                typed[max(option.opts, key=len)] = value if option.multiple else [value]
        return super().parse_args(ctx, args)


@dataclass(frozen=True)
class Invocation:
    """How the user ran `baseline`."""

    sources: Sequence[str]
    """The training files, or the data set's name."""
    folder: str
    options: Mapping[str, Sequence[str | bool]]
    """Each option's values. A flag has True."""

    @classmethod
    def current(cls, sources: Sequence[str], folder: str) -> "Invocation":
        return cls(sources, os.path.normpath(folder), click.get_current_context().meta[_TYPED])

    def command(self, name: str, *more: str, without: Sequence[str] = ()) -> str:
        """The user's sources and options, then `more`, as a line for the shell."""
        words = ["crfner", name, *self.sources]
        for flag, values in self.options.items():
            if flag not in ("--output", "--json", *without):
                for value in values:
                    words += [flag] if value is True else [flag, str(value)]
        return shlex.join([*words, *more])

    def with_features(self, name: str) -> str:
        folder = f"{self.folder.removesuffix('-vectors')}-{name}"
        if self.folder in (os.curdir, os.pardir):
            folder = os.path.join(self.folder, name)
        changes = "--features", name, "-o", folder
        return self.command("baseline", *changes, without=["--features", "--encoder"])


def _cost_of_new_mentions(scores: Mapping[str, Any]) -> str:
    """Pretrained knowledge helps with what training never showed, so say how that fares now."""
    if scores.get("unknown_words", {}).get("tokens"):
        unknown = scores["unknown_words"]
        return (
            f"{unknown['tokens'] / scores['micro']['gold']:.0%} of the dev tokens are words that "
            f"never occur in training, and accuracy on them is {100 * unknown['accuracy']:.0f}. "
        )
    if "unseen" not in scores.get("subsets", {}):
        return ""
    seen, unseen = (scores["subsets"][name]["micro"] for name in ("seen", "unseen"))
    if not seen["gold"]:
        return "None of the dev mentions occurs in training. "
    if not unseen["gold"] or unseen["f1"] >= seen["f1"]:
        return ""
    return (
        f"{unseen['gold'] / scores['micro']['gold']:.0%} of the dev mentions never occur in "
        f"training. F1 on them is {100 * unseen['f1']:.0f}, against {100 * seen['f1']:.0f} on the "
        "rest. "
    )


def _most_missed(scores: Mapping[str, Any]) -> str:
    missed = {name: score["gold"] - score["correct"] for name, score in scores["types"].items()}
    name = max(missed, key=missed.__getitem__)
    if len(missed) < 2 or not missed[name]:
        return ""
    total = scores["types"][name]["gold"]
    return f"On dev the model gets {name} wrong most often: {missed[name]:,} times in {total:,}. "


def _pretrained(baseline: Baseline, invocation: Invocation) -> Iterator[Suggestion]:
    kinds = {resource.kind for resource in baseline.model.space.resources.values()}
    # In results/pku, pretrained knowledge of characters adds nothing to word segmentation.
    if baseline.model.task == WordTask.name or "encoder" in kinds:
        return
    evidence = _cost_of_new_mentions(baseline.sets["dev"].scores)
    if "embedding" not in kinds:
        reason = "Pretrained word vectors help with new words, and the model stays fast."
        yield Suggestion(evidence + reason, invocation.with_features("vectors"))
        evidence = ""
    reason = (
        "A pretrained encoder reads each word in its context, and usually gains the most. It needs "
        "the extra crfner[contextual], trains for minutes, and tags far more slowly."
    )
    yield Suggestion(evidence + reason, invocation.with_features("contextual"))


def _with_own_files(baseline: Baseline, invocation: Invocation) -> Iterator[Suggestion]:
    reason = "Label more text, and give it as one more training file, in place of MORE."
    more = Invocation([*invocation.sources, "MORE"], invocation.folder, invocation.options)
    yield Suggestion(
        _most_missed(baseline.sets["dev"].scores) + reason,
        more.command("baseline", "-o", os.path.join(invocation.folder, "more")),
    )
    if baseline.data.held_out:
        model = os.path.join(invocation.folder, "final.crfner")
        yield Suggestion(
            "Once you have chosen, train the model that you will use, with nothing held out.",
            invocation.command("train", "-o", model, without=["--test"]),
        )


def suggestions(baseline: Baseline, invocation: Invocation, named: bool) -> list[Suggestion]:
    """The cheapest first. They rest on dev scores alone, so following them leaves test honest."""
    own = () if named else _with_own_files(baseline, invocation)
    return [*_pretrained(baseline, invocation), *own]
