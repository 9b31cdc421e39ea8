"""What one run of the benchmarks was asked for, and the inputs that its parts share."""

import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from recipes import attributes_of, sentences_of, tags_of

from crfner.datasets import prepared_file
from crfner.formats.lines import read_lines

CRFNER = [sys.executable, "-P", "-m", "crfner"]  # -P: never from the folder that it is run in
Item = TypeVar("Item")


def evenly(items: list[Item], count: int) -> list[Item]:
    return items[:: max(1, len(items) // count)][:count]


@dataclass(frozen=True)
class Plan:
    scratch: Path
    corpora: list[str]
    repeats: int | None
    limit: int | None
    """Only so many sentences of each file, to check the benchmarks themselves."""
    released: Path | None
    """A built checkout of an earlier crfner, as one more peer."""
    headlines: dict[str, str] = field(default_factory=dict)
    """What the parts have found for the table in the project's README, by the name of its cell."""

    def model(self, corpus: str, features: str | None = None) -> Path:
        """The model that `crfner baseline` trains for a corpus."""
        folder = self.scratch / f"{corpus}-{features or 'baseline'}"
        if not (folder / "model.crfner").exists():
            command = [*CRFNER, "baseline", corpus, "-o", str(folder)]
            command += ["--features", features] if features else []
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        return folder / "model.crfner"

    def unlabelled(self, name: str, count: int | None = None) -> list[str]:
        """The lines of a file of raw text, or so many taken evenly from all over it."""
        relative = f"unlabelled/{name}.txt.gz"
        if (path := prepared_file(relative)) is None:
            raise FileNotFoundError(f"this part needs $CRFNER_DATA/{relative}")
        lines = [line for _, line in read_lines(path)]
        return evenly(lines, self.limit or count or len(lines))

    def training_file(self, corpus: str) -> Path:
        """The corpus in the form that trainers.py reads."""
        path = self.scratch / f"{corpus}.items"
        if not path.exists():
            with path.open("w", encoding="utf-8", newline="\n") as stream:
                for sentence in sentences_of(corpus, "train", self.limit):
                    tokens = zip(tags_of(sentence), attributes_of(corpus, sentence), strict=True)
                    print(*(f"{tag} {' '.join(own)}" for tag, own in tokens), sep="\t", file=stream)
        return path
