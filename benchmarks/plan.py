"""What one run of the benchmarks was asked for, and the inputs that its parts share."""

import subprocess
import sys
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from recipes import attributes_of, sentences_of, tags_of

CRFNER = [sys.executable, "-m", "crfner"]


@dataclass(frozen=True)
class Plan:
    scratch: Path
    corpora: list[str]
    repeats: int | None
    limit: int | None
    """Only so many sentences of each file, to check the benchmarks themselves."""
    models: dict[str, Path | None]

    def model(self, corpus: str) -> Path:
        """The model that `crfner baseline` trains for a corpus."""
        path = self.models[corpus] or self.scratch / corpus / "model.crfner"
        if not self.models[corpus] and not path.exists():
            command = [*CRFNER, "baseline", corpus, "-o", str(path.parent)]
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        return path

    def training_file(self, corpus: str) -> Path:
        """The corpus in the form that trainers.py reads."""
        path = self.scratch / f"{corpus}.items"
        if not path.exists():
            with path.open("w", encoding="utf-8", newline="\n") as stream:
                for sentence in sentences_of(corpus, "train", self.limit):
                    tokens = zip(
                        tags_of(corpus, sentence), attributes_of(corpus, sentence), strict=True
                    )
                    print(*(f"{tag} {' '.join(own)}" for tag, own in tokens), sep="\t", file=stream)
        return path

    def tenfold(self, corpus: str) -> tuple[Path, Path]:
        """A training file, and one ten times its size."""
        whole, other = self.training_file(corpus), self.scratch / f"{corpus}.scaled"
        lines = whole.read_bytes().splitlines()
        if corpus == "pku":  # ten times this one would take CRFsuite some ten gigabytes
            other.write_bytes(b"\n".join(lines[::10]))
            return other, whole
        # More text brings new words, so an attribute that occurs once is a new one in each copy.
        counts = Counter(name for line in lines for name in line.split())
        marked = b"\n".join(
            b"\t".join(
                b" ".join([label, *[name + b"\0" * (counts[name] == 1) for name in names]])
                for label, *names in map(bytes.split, line.split(b"\t"))
            )
            for line in lines
        )
        with other.open("wb") as stream:
            stream.writelines(marked.replace(b"\0", b"#%d" % copy) + b"\n" for copy in range(10))
        return whole, other
