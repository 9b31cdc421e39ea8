"""What is worth trying after a baseline. It rests on dev alone, so test stays honest."""

from collections.abc import Mapping
from typing import Any

from crfner.experiments.baselines import Baseline
from crfner.model.tasks import WordTask

_VECTORS = "Pretrained word vectors help with new words, and the model stays fast."
_CONTEXTUAL = (
    "A pretrained encoder reads each word in its context, and usually gains the most. It needs "
    "the extra crfner[contextual], trains for minutes, and tags far more slowly."
)
_MORE = "Label more text, and give it as one more training file, in place of MORE."
_FINAL = "Once you have chosen, train the model that you will use, with nothing held out."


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


def advice(baseline: Baseline, own_files: bool) -> dict[str, str]:
    """The reason for each step, cheapest first: "vectors", "contextual", "more" and "final"."""
    kinds = {resource.kind for resource in baseline.model.space.resources.values()}
    steps = {}
    # In results/pku, pretrained knowledge of characters adds nothing to word segmentation.
    if baseline.model.task != WordTask.name and "encoder" not in kinds:
        evidence = _cost_of_new_mentions(baseline.sets["dev"].scores)
        if "embedding" not in kinds:
            steps["vectors"], evidence = evidence + _VECTORS, ""
        steps["contextual"] = evidence + _CONTEXTUAL
    if own_files:
        steps["more"] = _most_missed(baseline.sets["dev"].scores) + _MORE
    if baseline.data.held_out:
        steps["final"] = _FINAL
    return steps
