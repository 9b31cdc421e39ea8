"""What the scripts that remake these folders share: their options, and writing their files."""

import argparse
import shutil
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks.regions import fill_regions
from crfner.corpus.sentence import Sentence
from crfner.experiments.outcomes import Outcomes
from crfner.experiments.runner import Runner
from crfner.features.feature_set import FeatureSet
from crfner.files import StrPath, make_folder, write_text
from crfner.machine import processor_name
from crfner.reporting.tables import Cell, Table, number
from crfner.training.feature_choice import choose_features


def note(message: str) -> None:
    print(message, file=sys.stderr)


@dataclass(frozen=True)
class Remake:
    """What one run of a script was asked for."""

    folder: Path
    parts: Sequence[str]
    seeds: range
    epochs: int | None
    runner: Runner

    def features(self, name: StrPath | None, corpus: Iterable[Sentence]) -> FeatureSet:
        chosen = choose_features(name, corpus)
        return chosen.with_settings({"epochs": self.epochs}) if self.epochs else chosen

    def fill(self, regions: Mapping[str, Table | str]) -> None:
        fill_regions(self.folder / "README.md", regions)

    def method(self) -> str:
        """For a region that says how the figures were had."""
        trial = f", {self.epochs} epochs" if self.epochs else ""
        return f"{len(self.seeds)} seeds{trial}, on {processor_name()}"

    def write_runs(
        self, outcomes: Outcomes, name: str = "runs", details: Sequence[str] = ()
    ) -> None:
        """A CSV file with a row for each run on each scored set, and the `details` asked for."""
        rows: list[list[Cell]] = []
        for system, outcome in outcomes.items():
            for run in outcome.runs:
                identity = [system, run.signature["seed"], run.signature["id"]]
                facts = [round(run.seconds, 2), *map(run.details.get, details)]
                cells = [fact if isinstance(fact, str) else number(fact) for fact in facts]
                for scored, counts in run.counts.items():
                    f1 = number(round(100 * counts.micro.f1, 3))
                    rows.append([*identity, scored, *counts.micro, f1, *cells])
        header = ["system", "seed", "signature", "set", "gold", "predicted", "correct", "F1"]
        table = Table("", [*header, "seconds", *details], rows)
        write_text(self.folder / f"{name}.csv", table.to_csv())


def _show_progress(done: int, total: int, status: str) -> None:
    note(f"{done}/{total} {status}")


def start(script: str, parts: Sequence[str] = (), seeds: int = 5) -> Remake:
    """Read the command line. `parts` are those that can be remade alone."""
    home = Path(script).parent
    parser = argparse.ArgumentParser(
        f"python -m results.{home.name}.remake", description=f"Remake results/{home.name}."
    )
    if parts:
        parser.add_argument("--only", nargs="+", choices=parts, help="remake only these parts")
    parser.add_argument("-o", "--output", metavar="DIR", default=home, help="write a copy here")
    parser.add_argument("--runs", metavar="DIR", help="keep finished runs here, and reuse them")
    parser.add_argument("--seeds", type=int, metavar="N", default=seeds)
    parser.add_argument("--epochs", type=int, metavar="N", help="for a quick trial")
    parser.add_argument("--jobs", type=int, metavar="N", default=1)
    options = parser.parse_args()
    if options.seeds < 2:
        parser.error("a spread needs at least 2 seeds")
    folder = make_folder(options.output)
    if not folder.samefile(home):
        shutil.copy(home / "README.md", folder)
    # Two scripts may train the same model and record different things, so each has a folder.
    kept = Path(options.runs, home.name) if options.runs else None
    runner = Runner(kept, options.jobs, progress=_show_progress)
    chosen = getattr(options, "only", None) or parts
    return Remake(folder, chosen, range(options.seeds), options.epochs, runner)
