"""`crfner inspect`."""

from typing import Any

import click

from crfner.commands.models import groups_option, load_model
from crfner.commands.options import json_option
from crfner.commands.terminal import print_json, print_table
from crfner.model import inspection


def _weighted(pairs: list[tuple[str, float]]) -> str:
    return "\n".join(f"{weight:+.2f} {name}" for name, weight in pairs)


def _print_explanation(tokens: list[dict[str, Any]]) -> None:
    rows = [
        [
            token["token"],
            f"{token['label']} {token['probability']:.2f}",
            f"{token['rival']} {token['rival_probability']:.2f}",
            _weighted(token["features"]),
        ]
        for token in tokens
    ]
    print_table(["token", "label", "rival", "for (+) and against (-) the label"], rows, "", 4)


def _print_model(model: dict[str, Any], top: int) -> None:
    record = model["provenance"]
    settings = ", ".join(f"{name}={value}" for name, value in record["settings"].items())
    facts = [
        ("task", model["task"] + " and segment" * (model["task"] == "ner" and model["segments"])),
        ("types", ", ".join(model["types"])),
        ("features", record["features"]),
        ("settings", settings.replace(", ", "\n")),
        ("trained", f"seed {record['seed']}, data {record['data']}, crfner {record['version']}"),
    ]
    if model["layers"] > 1:
        facts.append(("nesting", f"{model['layers']} layers; the tables are of the outermost"))
    if taught := record.get("model_labelled"):
        how = f"{taught['sentences']:,} sentences, model-labelled by {taught['teacher']}"
        facts.append(("also taught", how))
    if names := record.get("names"):
        how = f"{names['matches']:,} matches of the {names['entries']:,} names in {names['list']}"
        facts.append(("labelled by a list", how))
    print_table(["model", ""], facts, "", 2)
    print_table(["group", "weights"], [(name, f"{n:,}") for name, n in model["weights"].items()])
    rows = [(label, _weighted(pairs)) for label, pairs in model["features"].items()]
    print_table(["label", "strongest features"], rows, "", 2)
    moves = [(a, b, weight) for a, row in model["transitions"].items() for b, weight in row.items()]
    moves.sort(key=lambda move: -move[2])
    shown = moves if len(moves) <= 4 * top else moves[: 2 * top] + moves[-2 * top :]
    title = "Likeliest and least likely transitions"
    print_table(["from", "to", "weight"], [(a, b, f"{w:+.2f}") for a, b, w in shown], title, 2)


@click.command("inspect")
@click.argument("model_path", metavar="MODEL")
@click.argument("text", required=False)
@click.option(
    "--top", type=click.IntRange(1), default=5, show_default=True, help="Features to list."
)
@groups_option
@json_option
def command(model_path: str, text: str | None, top: int, as_json: bool) -> None:
    """Show a model's strongest features and transitions, or why TEXT gets its tags."""
    model = load_model(model_path)
    result: dict[str, Any]
    if text is None:
        result = inspection.summary(model)
        result["features"] = inspection.top_features(model, top)
        result["transitions"] = inspection.transitions(model)
    else:
        result = {"tokens": inspection.explain(model, model.splitter.split([text])[0], top)}
    if as_json:
        print_json(result)
    elif text is None:
        _print_model(result, top)
    else:
        _print_explanation(result["tokens"])
