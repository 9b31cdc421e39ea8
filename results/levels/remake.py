"""The three levels of features on each corpus: their scores, and what they cost."""

import csv
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import NamedTuple
from unittest import mock

import crfner
from crfner.datasets import load_dataset
from crfner.features.feature_set import ENCODER, FeatureSet
from crfner.features.kinds import encoder as encoder_kind
from crfner.machine import processor_name
from crfner.reporting.figures import Point, draw_points, figure
from crfner.reporting.tables import Cell, Table, interval, mean_and_spread, number
from crfner.resources.encoder import vector_cache
from crfner.resources.encoder.encoder import load_encoder
from crfner.resources.encoder.families import checked_config, read_network
from crfner.resources.hub import find_model
from crfner.resources.store import Store
from crfner.scoring.significance import estimate
from crfner.training.pipeline import encode_corpora
from results.baselines.remake import NEW, Corpora, measure
from results.remaking import Remake, note, start

TITLES = {"harvey": "HarveyNER", "wnut17": "WNUT-17", "weibo": "Weibo"}
LEVELS = ("default", "vectors", "contextual")
LARGER = {"ncbi": "NCBI Disease", "bc5cdr": "BC5CDR", "germeval": "GermEval"}
_ONE_IN = 10  # the test sentences on which tagging with an encoder is timed


class Cost(NamedTuple):
    training_seconds: float
    tokens_per_second: float
    megabytes: float


def _score_table(
    remake: Remake, titles: Mapping[str, str], levels: Sequence[str], runs: str
) -> Table:
    outcomes, rows = {}, list[list[Cell]]()
    for name, title in titles.items():
        corpora = load_dataset(name, note)
        for level in levels:
            outcome = measure(remake, remake.features(level, corpora["train"]), corpora)
            outcomes[f"{title}: {level}"] = outcome
            dev, test, new = (mean_and_spread(outcome.f1s(part)) for part in ("dev", "test", NEW))
            bounds = estimate(outcome.counts("test"))
            rows.append([title, level, dev, test, interval(bounds.low, bounds.high), new])
    header = ["corpus", "features", "dev F1", "test F1", "95% interval", NEW]
    remake.write_runs(outcomes, runs)
    return Table("Entity F1", header, rows, text_columns=2)


def scores(remake: Remake) -> None:
    table = _score_table(remake, TITLES, LEVELS, "runs")
    remake.fill({"scores": table, "method": f"{len(remake.seeds)} seeds"})


def larger(remake: Remake) -> None:
    remake.fill({"larger": _score_table(remake, LARGER, LEVELS[:2], "larger-runs")})


def _cpu_seconds(work: Callable[[], object]) -> float:
    started = time.process_time()
    work()
    return time.process_time() - started


def cost(features: FeatureSet, corpora: Corpora) -> Cost:
    train, dev, test = (corpora[part] for part in ("train", "dev", "test"))
    encode_corpora(train, features, dev, notify=note)  # which fills the caches
    with tempfile.TemporaryDirectory() as folder:
        # With an empty cache of vectors, so that every sentence is encoded while the clock runs.
        with mock.patch.object(vector_cache, "_VECTORS", Store(folder, "vectors")):
            started = time.process_time()
            tagger = crfner.train(train, dev, features=features)
            training_seconds = time.process_time() - started
        tagger.save(path := Path(folder) / "model")
        tagger, megabytes = crfner.load(path), path.stat().st_size / 1e6
    tagger.predict([["a"]])  # what is done once for a model is no part of its speed
    tagged = [sentence.tokens for sentence in test]
    if isinstance(tagger.space.resources.get(ENCODER), encoder_kind.EncoderViews):
        tagged = tagged[::_ONE_IN]
    speed = sum(map(len, tagged)) / max(_cpu_seconds(lambda: tagger.predict(tagged)), 1e-6)
    return Cost(training_seconds, speed, megabytes)


def _test_f1s(folder: Path) -> dict[str, list[float]]:
    """Those that the part `scores` wrote, now or earlier."""
    path, f1s = folder / "runs.csv", dict[str, list[float]]()
    with open(path if path.exists() else Path(__file__).with_name(path.name)) as stream:
        for run in csv.DictReader(stream):
            if run["set"] == "test":
                f1s.setdefault(run["system"], []).append(float(run["F1"]))
    return f1s


def draw(folder: Path, found: Mapping[str, Mapping[str, Cost]]) -> None:
    f1s = _test_f1s(folder)
    with figure(folder / "cost.png", 6.5, 4.4, 1) as (axes,):
        points = []
        for title, levels in found.items():
            line = []
            for index, (level, own) in enumerate(levels.items()):
                runs, seconds = f1s[f"{title}: {level}"], 1e6 / own.tokens_per_second
                line.append(Point(index, seconds, fmean(runs), min(runs), max(runs)))
            axes.plot([p.x for p in line], [p.y for p in line], color="#bbbbbb", zorder=1)
            place = {"xytext": (-7, 0), "textcoords": "offset points", "va": "center"}
            axes.annotate(title, (line[0].x, line[0].y), ha="right", **place)
            points += line
        markers = draw_points(axes, points, "CPU seconds to tag a million tokens")
        axes.set_xlim(left=axes.get_xlim()[0] / 4)  # room for the names
        axes.set_ylabel("test F1, with its range over seeds")
        axes.figure.legend(markers.values(), LEVELS, loc="outside lower center", ncols=3)


def costs(remake: Remake) -> None:
    found: dict[str, dict[str, Cost]] = {}
    for name, title in TITLES.items():
        corpora = load_dataset(name, note)
        found[title] = {
            level: cost(remake.features(level, corpora["train"]), corpora) for level in LEVELS
        }
    rows: list[list[Cell]] = [
        [
            title,
            level,
            number(seconds, ",.0f"),
            number(round(speed, -1), ",.0f"),
            number(size, ".1f"),
        ]
        for title, levels in found.items()
        for level, (seconds, speed, size) in levels.items()
    ]
    header = ["corpus", "features", "training, s", "tokens tagged a second", "model, MB"]
    table = Table("Costs on one thread", header, rows, text_columns=2)
    remake.fill({"costs": table, "machine": processor_name()})
    draw(remake.folder, found)


def precision(remake: Remake) -> None:
    """On WNUT-17, whose score depends most on the encoder. The test set plays no part."""
    corpora = load_dataset("wnut17", note)
    corpora = {**corpora, "test": corpora["dev"]}
    features = remake.features("contextual", corpora["train"])
    (source,) = features.resources[ENCODER].sources
    rounded, files = load_encoder(source), find_model(source)
    network = read_network(files, checked_config(files), None)
    whole = replace(rounded, network=network, checksum=f"{rounded.checksum} in float32")
    # No run is kept: a signature names the encoder's source, which is the same for both.
    unkept = replace(remake, runner=replace(remake.runner, folder=None))
    rows: list[list[Cell]] = []
    for label, encoder in {"8 bits": rounded, "float32": whole}.items():
        with mock.patch.object(encoder_kind, "load_encoder", return_value=encoder):
            outcome = measure(unkept, features, corpora)
        rows.append([label, mean_and_spread(outcome.f1s("dev"))])
    remake.fill({"precision": Table("Contextual features on WNUT-17", ["encoder", "dev F1"], rows)})


def main() -> None:
    parts = {part.__name__: part for part in (scores, larger, costs, precision)}
    remake = start(__file__, list(parts))
    for name, part in parts.items():
        if name in remake.parts:
            part(remake)


if __name__ == "__main__":
    main()
